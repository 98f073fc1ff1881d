"""Boxes for the motion planner to keep out of."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from se3flow_ros.frames.poses import make_pose, transform

VOXEL = 0.01


@dataclass(frozen=True)
class Box:
    """A box at `pose`, in metres."""

    pose: np.ndarray
    half_size: np.ndarray

    @staticmethod
    def between(low: np.ndarray, high: np.ndarray) -> "Box":
        """The axis-aligned box with these corners."""
        return Box(make_pose(np.eye(3), (low + high) / 2), (high - low) / 2)

    @staticmethod
    def around(Ts: np.ndarray, corners: np.ndarray) -> "Box":
        """The axis-aligned box that holds `corners` (8, 3) in each of the poses (N, 4, 4)."""
        points = transform(Ts, corners).reshape(-1, 3)
        return Box.between(points.min(0), points.max(0))


def columns(voxels: np.ndarray, table_height: float, pitch: float = VOXEL) -> list[Box]:
    """Boxes from the table up to the voxels (N, 3), since a camera sees little of what is below."""
    tops: dict[tuple[int, int], int] = {}
    for x, y, z in np.floor(voxels / [pitch, pitch, VOXEL]).astype(int).tolist():
        tops[x, y] = max(z | 1, tops.get((x, y), z | 1))
    boxes = []
    # Neighbours along y whose heights round to the same make one box.
    for (x, _, top), run in groupby(
        enumerate(sorted(tops)), lambda item: (item[1][0], item[1][1] - item[0], tops[item[1]])
    ):
        ys = [y for _, (_, y) in run]
        low, high = np.array([x, ys[0], table_height / VOXEL]), np.array([x, ys[-1], top]) + 1
        boxes.append(Box.between(low * [pitch, pitch, VOXEL], high * [pitch, pitch, VOXEL]))
    return boxes
