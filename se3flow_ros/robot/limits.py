"""What each model's joints can do, from Franka's control parameters."""

from dataclasses import dataclass

import frankik
import numpy as np

from se3flow_ros.errors import Code, Se3FlowError

START_TOLERANCE = 0.02
"""Radians by which the arm may stand off the start of a path."""


@dataclass(frozen=True)
class Limits:
    """Each is (7,), in radians and seconds."""

    lower: np.ndarray
    upper: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    jerk: np.ndarray

    def check(self, path: np.ndarray, joints: np.ndarray, speed: float) -> None:
        """Refuse a `path` (N, 7) that an arm at `joints` must not follow."""
        if not (np.ndim(path) == 2 and path.shape[1] == 7 and len(path) and speed > 0):
            raise Se3FlowError("A path needs rows of seven angles, and a speed above 0.")
        if not np.isfinite(path).all():
            raise Se3FlowError("The path has angles that are not finite.")
        if np.abs(path[0] - joints).max() > START_TOLERANCE:
            raise Se3FlowError("The arm has been moved since the path was planned.", Code.NOT_READY)
        # An arm that was guided past a limit may come back.
        low, high = np.minimum(self.lower, path[0]), np.maximum(self.upper, path[0])
        if (beyond := ((path < low) | (path > high)).any(0)).any():
            raise Se3FlowError(
                f"The path takes joint {beyond.argmax() + 1} past its limit.", Code.UNREACHABLE
            )


PANDA = Limits(
    np.array(frankik.q_min_panda),
    np.array(frankik.q_max_panda),
    np.array([2.175] * 4 + [2.61] * 3),
    np.array([15, 7.5, 10, 12.5, 15, 20, 20]),
    np.array([7500.0, 3750, 5000, 6250, 7500, 10000, 10000]),
)
FR3 = Limits(
    np.array(frankik.q_min_fr3),
    np.array(frankik.q_max_fr3),
    np.array([2, 1, 1.5, 1.25, 3, 1.5, 3]),
    np.full(7, 10.0),
    np.full(7, 5000.0),
)
"""An FR3's top speed falls towards its stops. These speeds hold all over these ranges."""
MODELS = {"panda": PANDA, "fr3": FR3}
