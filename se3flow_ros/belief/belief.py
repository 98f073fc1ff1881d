"""What is believed of an object's pose. NumPy only, so that the arm's side can read it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.symmetry import Symmetry

RIGHT_ANGLE = np.radians(10)
RIGHT_DISTANCE = 0.05
"""A pose is right when it is within this angle and, at the object's centre, this distance."""


@dataclass(frozen=True)
class Mode:
    """A connected group of hypotheses. A hidden handle's arc of yaws is one mode."""

    pose: np.ndarray
    """(4, 4)."""
    mass: float
    covariance: np.ndarray
    """(6, 6) of position, then rotation about fixed axes, as in REP 103."""


@dataclass(frozen=True)
class Belief:
    """Poses are those of the mesh file's frame."""

    poses: np.ndarray
    """(N, 4, 4) hypotheses, the heaviest first."""
    weights: np.ndarray
    """(N,), summing to 1."""
    modes: tuple[Mode, ...]
    """The first holds the best pose."""
    confidence: float
    """The probability that the best pose is within 10 degrees and 5 cm, modulo symmetry."""
    corners: np.ndarray
    """(8, 3) of the object's bounding box, in the mesh file's frame."""
    symmetry: Symmetry = field(default_factory=Symmetry)
    """In the mesh file's frame. Each pose stands for all of its equivalents."""
    blur: tuple[float, float] = (0.0, 0.0)
    """Standard deviations about each axis, in radians and metres, of each hypothesis itself."""

    @property
    def pose(self) -> np.ndarray:
        """(4, 4) the best pose."""
        return self.modes[0].pose

    @property
    def size(self) -> np.ndarray:
        """(3,) the sides of the bounding box. For a category they are estimated."""
        return np.asarray(np.ptp(self.corners, axis=0))

    @property
    def centre(self) -> np.ndarray:
        """(3,) the expected position of the object's centre."""
        return self.weights @ (self.poses @ np.r_[self.corners.mean(0), 1])[:, :3]

    def samples(self, count: int | None = None) -> np.ndarray:
        """Equally weighted poses, by systematic resampling; as many as there are hypotheses."""
        count = count or len(self.poses)
        return self.poses[np.searchsorted(self.weights.cumsum(), (np.arange(count) + 0.5) / count)]

    def spread(self) -> float:
        """The root mean square angle between the hypotheses and their mean, in radians."""
        rotations = Rotation.from_matrix(self.poses[:, :3, :3])
        angles = (rotations * rotations.mean(self.weights).inv()).magnitude()
        return float(np.sqrt(self.weights @ angles**2))

    def transformed(self, T_new_old: np.ndarray) -> Belief:
        """The same belief in another frame."""
        turn = np.zeros((6, 6))
        turn[:3, :3] = turn[3:, 3:] = T_new_old[:3, :3]
        modes = tuple(
            Mode(T_new_old @ mode.pose, mode.mass, turn @ mode.covariance @ turn.T)
            for mode in self.modes
        )
        return replace(self, poses=T_new_old @ self.poses, modes=modes)
