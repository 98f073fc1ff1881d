"""Many poses on many points. Vectors are (3, K poses, N points), which keeps work contiguous."""

import torch
from torch import Tensor

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses


def planar(poses: Poses, points: Tensor) -> Tensor:
    """`points` (N, 3) through `poses` (K,), as (3, K, N)."""
    rows, shifts = poses.R.transpose(0, 1).flatten(0, 1), poses.p.T.reshape(-1, 1)
    return torch.addmm(shifts, rows, points.T).view(3, len(poses), len(points))


def gather(table: Tensor, index: Tensor) -> Tensor:
    """Rows of `table` (M, C) at `index` (K, N), as (C, K, N)."""
    return table.index_select(0, index.flatten()).T.contiguous().view(table.shape[1], *index.shape)


def twisted(poses: Poses, twists: Tensor, radius: float) -> Poses:
    """`poses` after `twists` (K, 6) in their own frames: a turn, then a move in radii."""
    return poses @ Poses(rotations.exp(twists[:, :3]), radius * twists[:, 3:])
