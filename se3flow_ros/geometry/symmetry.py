"""Poses modulo an object's symmetry."""

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import separations as kernels


def angles(first: Tensor, second: Tensor, symmetry: Symmetry) -> Tensor:
    """(N, M) least angles between rotations (N, 3, 3) and the equivalents of (M, 3, 3)."""
    poses = (Poses(R, R.new_zeros(len(R), 3)) for R in (first, second))
    return separations(next(poses), next(poses), symmetry, 1.0, np.inf)


def separations(
    first: Poses, second: Poses, symmetry: Symmetry, angle: float, distance: float
) -> Tensor:
    """(N, M) distances, in which `angle` and `distance` each count as 1. On the host."""
    axes, poses = symmetry.axes, (first.R, first.p, second.R, second.p)
    # About a free axis only its direction counts, and for a ball no turn does.
    form, offset = (axes.T @ axes, 0.0) if len(axes) == 1 else (np.eye(3) / 2, -0.5)
    forms = (form * (len(axes) < 3) @ symmetry.turns.swapaxes(1, 2)).astype(np.float32, order="C")
    offset, pivot = offset if len(axes) < 3 else 1.0, symmetry.pivot.astype(np.float32)
    return kernels.separations(*poses, forms, offset, pivot, 1 / angle, 1 / distance)


def fold(poses: Poses, towards: Tensor, symmetry: Symmetry) -> Poses:
    """Of each pose's equivalents, the one nearest to `towards` (3, 3), or its own of (N, 3, 3)."""
    turns = poses.R.new_tensor(symmetry.turns)
    gaps = (towards.mT @ poses.R)[:, None] @ turns
    rows = torch.arange(len(poses), device=turns.device)
    if len(symmetry.axes) == 3:
        turn = rotations.nearest(poses.R.mT @ towards)
    elif len(symmetry.axes) == 1:
        axis = turns.new_tensor(symmetry.axes[0])
        along = gaps @ axis @ axis
        chosen = along.argmax(1)
        gap = gaps[rows, chosen]
        twist = (gap - gap.mT)[:, [2, 0, 1], [1, 2, 0]] @ axis
        spin = torch.atan2(-twist, gap.diagonal(0, 1, 2).sum(1) - along[rows, chosen])
        turn = turns[chosen] @ rotations.exp(spin[:, None] * axis)
    else:
        turn = turns[gaps.diagonal(0, 2, 3).sum(2).argmax(1)]
    return poses @ about(turn, turns.new_tensor(symmetry.pivot))


def about(turn: Tensor, pivot: Tensor) -> Poses:
    """Rotations (..., 3, 3) that leave the points `pivot` (..., 3) where they are."""
    return Poses(turn, pivot - (turn @ pivot[..., None])[..., 0])
