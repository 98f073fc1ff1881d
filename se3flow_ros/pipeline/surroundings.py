"""What else stands on the table, as the camera has measured it. Imports no torch."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy import ndimage

from se3flow_ros.frames.poses import invert, transform
from se3flow_ros.pipeline.unseen import Unseen
from se3flow_ros.robot.obstacles import VOXEL
from se3flow_ros.sensing.frame import Frame

COLUMNS = 320
"""Frames are thinned to about this width."""
LOWEST = 0.015
"""Metres above the table below which a point is the table's own noise."""
REACH = 1.1
LINK_RADIUS = 0.13
FEWEST_POINTS = 3


class Surroundings:
    """Occupied voxels in the base frame. A voxel goes when a later frame sees through it."""

    def __init__(self, table_height: float) -> None:
        self._table = table_height
        self.points = np.zeros((0, 3))
        """(N, 3) the voxels' centres."""
        self.unseen = Unseen(table_height)

    def update(
        self,
        frame: Frame,
        T_base_camera: np.ndarray,
        masks: Iterable[np.ndarray],
        skeleton: np.ndarray,
    ) -> None:
        """Take in a frame, but for the objects' `masks` and the arm around `skeleton` (N, 3)."""
        step = max(1, frame.depth.shape[1] // COLUMNS)
        depth = np.nan_to_num(frame.depth[::step, ::step], posinf=0.0).clip(min=0)
        K = np.diag([1 / step, 1 / step, 1]) @ frame.intrinsics.K
        known = np.zeros(depth.shape, bool)
        for mask in masks:
            known |= ndimage.binary_dilation(mask[::step, ::step], iterations=2)
        nearest = ndimage.minimum_filter(np.where(depth > 0, depth, np.inf), 3)

        def project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Rows, columns and depths; the depth is infinite outside the image."""
            x, y, z = K @ transform(invert(T_base_camera), points).T
            u, v = np.rint([x, y] / z.clip(min=1e-6)).astype(int)
            framed = (z > 0) & (u >= 0) & (u < depth.shape[1]) & (v >= 0) & (v < depth.shape[0])
            return v * framed, u * framed, np.where(framed, z, np.inf)

        v, u, z = project(self.points)
        behind = z + np.where(known[v, u], -2 * VOXEL, 3 * VOXEL)
        gone = (depth[v, u] > 0) & (nearest[v, u] > behind)

        # Positive infinity is a camera's word for nothing in range; a hole says nothing.
        free = np.where(np.isfinite(nearest) | np.isposinf(frame.depth[::step, ::step]), nearest, 0)

        def seen_through(points: np.ndarray) -> np.ndarray:
            v, u, z = project(points)
            return np.asarray(free[v, u] > z)

        self.unseen.update(seen_through)

        # Pixels at a depth edge fly between the two surfaces.
        rows, columns = np.nonzero((depth > 0) & ~known & (depth - nearest < 0.03 * depth))
        rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(K).T
        new = transform(T_base_camera, rays * depth[rows, columns, None])
        # Depth errors grow with the square of distance, and lift the far table.
        floor = self._table + LOWEST + 0.03 * depth[rows, columns] ** 2
        new = new[(new[:, 2] > floor) & (np.linalg.norm(new, axis=1) < REACH)]
        for start, end in pairwise(skeleton):
            along = ((new - start) @ (end - start) / (np.sum((end - start) ** 2) + 1e-9)).clip(0, 1)
            new = new[
                np.linalg.norm(new - start - along[:, None] * (end - start), axis=1) > LINK_RADIUS
            ]
        cells, counts = np.unique(np.floor(new / VOXEL), axis=0, return_counts=True)
        cells = np.vstack([np.floor(self.points[~gone] / VOXEL), cells[counts >= FEWEST_POINTS]])
        self.points = (np.unique(cells, axis=0) + 0.5) * VOXEL
