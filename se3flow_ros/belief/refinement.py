"""Robust Gauss-Newton on the distance grid, for a batch of poses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject

DAMPING = 2e-3
"""Per point. Directions with less curvature than this are not seen, and hardly move."""


def match(model: PreparedObject, poses: Poses, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Observed `points` (N, 3) against the surface in each of K poses.

    Returns, in the object's frame, the points (K, N, 3), their offsets from the surface and
    the surface's normals there.
    """
    camera = poses.inverse()
    local = camera.apply(points)
    index = model.nearest_visible(local, camera.p)
    return local, local - F.embedding(index, model.points), F.embedding(index, model.normals)


def refine(
    model: PreparedObject, poses: Poses, points: Tensor, scales: list[float]
) -> tuple[Poses, Tensor]:
    """One step for each of `scales`: the distance in metres at which a point's say is quartered.

    Also returns the curvature (K, 6, 6) per point, for body twists (turn, move / radius).
    """
    radius = model.diameter / 2
    damping = DAMPING * torch.eye(6, device=points.device)
    for scale in scales:
        local, offsets, normals = match(model, poses, points)
        say = 1 / (1 + offsets.square().sum(-1, keepdim=True) / (scale**2 + model.cell**2))
        error = (offsets * normals).sum(-1, keepdim=True)
        rows = say * torch.cat(
            [torch.linalg.cross(local, normals) / radius, normals, error / radius], -1
        )
        products = rows.mT @ rows / say.square().sum(1, keepdim=True)
        curvature = products[:, :6, :6]
        step = torch.linalg.solve_ex(curvature + damping, products[:, :6, 6]).result
        poses = poses @ Poses(rotations.exp(step[:, :3]), radius * step[:, 3:])
    return poses, curvature


def slide(model: PreparedObject, poses: Poses, curvature: Tensor, angles: Tensor) -> Poses:
    """Turn each pose by its angle about the line that the view constrains least.

    For a mug with a hidden handle, that line is the mug's axis.
    """
    moves = curvature[:, 3:, 3:] + DAMPING * torch.eye(3, device=angles.device)
    follows = -torch.linalg.solve(moves, curvature[:, 3:, :3])
    axes = torch.linalg.eigh(curvature[:, :3, :3] + curvature[:, :3, 3:] @ follows).eigenvectors
    drift = (follows @ axes[..., :1])[..., 0] * model.diameter / 2
    pivot = torch.linalg.cross(axes[..., 0], drift)
    turn = rotations.exp(axes[..., 0] * angles[:, None])
    return poses @ Poses(turn, pivot - (turn @ pivot[..., None])[..., 0])
