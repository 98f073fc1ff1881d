"""Where the camera sits on the hand, and the file that says so."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import nearest
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.storage import read_text, reading, replacing

VERSION = 1
FARTHEST = 3.0
"""Metres from the parent frame; a camera that stands in the room may be that far."""


@dataclass(frozen=True)
class HandEye:
    """A fixed transform from one of the robot's frames to one of the camera's."""

    parent: str
    child: str
    matrix: np.ndarray
    """(4, 4) `T_parent_child`."""
    error: float = 0.003
    """Metres by which the position may be off."""
    error_deg: float = 0.5
    latency: float = 0.0
    """Seconds by which an image is older than its stamp."""

    def save(self, path: Path) -> None:
        """As YAML, in one step."""
        facts = {"version": VERSION, **vars(self), "matrix": self.matrix.round(8).tolist()}
        with replacing(path) as file:
            file.write(b"# Hand-eye calibration: T_parent_child row by row, in metres.\n")
            yaml.safe_dump(facts, file, sort_keys=False, default_flow_style=None, encoding="utf-8")

    @staticmethod
    def load(path: Path) -> "HandEye":
        """From a file of ours, or one that was written by hand in the same form."""
        with reading("calibration", path):
            facts = dict(yaml.safe_load(read_text(path)))
            if (version := int(facts.pop("version", VERSION))) > VERSION:
                raise ValueError(
                    f"it has format version {version}, but this release reads up to {VERSION}. "
                    "Upgrade se3flow_ros."
                )
            names = [field.name for field in fields(HandEye)]
            for key in facts.keys() - set(names):
                meant = nearest(str(key), [*names, "version"])
                raise ValueError(f"it has the key '{key}'. Is '{meant}' meant?")
            numbers = {name: float(facts[name]) for name in names[3:] if name in facts}
            if not all(0 <= number < math.inf for number in numbers.values()):
                raise ValueError("its errors and latency must be finite and not negative.")
            frames = [str(facts[name]).lstrip("/") for name in ("parent", "child")]
            return HandEye(frames[0], frames[1], _rigid(facts["matrix"]), **numbers)


def _rigid(values: Any) -> np.ndarray:
    T = np.array(values, dtype=float).reshape(4, 4)
    R, distance = T[:3, :3], float(np.linalg.norm(T[:3, 3]))
    if not np.allclose(T[3], [0, 0, 0, 1]):
        raise ValueError(
            f"the matrix ends in {T[3].tolist()}, not [0, 0, 0, 1]. Write it row by row."
        )
    if not (np.allclose(R @ R.T, np.eye(3), atol=0.005) and np.linalg.det(R) > 0):
        raise ValueError("the matrix does not hold a rotation. Give it with four decimals or more.")
    if not 0 < distance < FARTHEST:
        raise ValueError(f"it puts the camera {distance:.3g} m from its parent frame. Give metres.")
    return make_pose(Rotation.from_matrix(R).as_matrix(), T[:3, 3])
