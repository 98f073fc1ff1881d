"""Poses modulo an object's symmetry."""

import torch
from torch import Tensor

from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses


def angles(first: Tensor, second: Tensor, symmetry: Symmetry) -> Tensor:
    """(N, M) least angles between rotations (N, 3, 3) and the equivalents of (M, 3, 3)."""
    if len(symmetry.axes) == 3:
        return first.new_zeros(len(first), len(second))
    copies = second @ first.new_tensor(symmetry.turns)[:, None]
    if len(symmetry.axes) == 1:
        axis = first.new_tensor(symmetry.axes[0])
        cosines = ((first @ axis) @ (copies @ axis).mT).amax(0)
    else:
        cosines = ((first.flatten(1) @ copies.flatten(2).mT).amax(0) - 1) / 2
    return cosines.clamp(-1, 1).acos()


def separations(
    first: Poses, second: Poses, symmetry: Symmetry, angle: float, distance: float
) -> Tensor:
    """(N, M) distances between poses, in which `angle` and `distance` each count as 1."""
    pivot = first.p.new_tensor(symmetry.pivot)
    places = [(poses.p + poses.R @ pivot - first.p[:1]) / distance for poses in (first, second)]
    turns, moves = angles(first.R, second.R, symmetry) / angle, torch.cdist(places[0], places[1])
    return (turns.square() + moves.square()).sqrt()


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
