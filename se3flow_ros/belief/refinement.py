"""Robust Gauss-Newton: observed points onto the surface, and the surface out of empty space."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.residuals import look_along, match
from se3flow_ros.geometry import alignment
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject


def refine(
    model: PreparedObject,
    poses: Poses,
    seen: Evidence,
    count: int,
    scales: Sequence[float],
    outline: bool = True,
    prior: Callable[[Poses], Tensor | float] = lambda poses: 0.0,
) -> tuple[Poses, Tensor]:
    """One step on `count` points for each of `scales`, the metres at which a point's say halves.

    Also returns the surface's curvature (K, 6, 6) per point. A direction that the view does not
    constrain has none, and poses stay spread along it. `prior` gives further equations.
    """
    radius = model.diameter / 2
    for scale in scales:
        found = match(model, poses, seen.points[:count])
        errors = (found.offsets * found.normals).sum(0)
        far = found.offsets.square().sum(0)
        say = seen.trust[:count].sqrt() / (1 + far / (scale**2 + model.cell**2))
        total = say.square().sum(1)[:, None, None] + 1e-9
        surface = (
            alignment.normal_equations(found.points, found.normals, errors, say, radius) / total
        )
        surface = surface + prior(poses)
        pushes = _out_of_free_space(model, poses, seen, count, scale) / count if outline else 0.0
        poses = alignment.step(poses, surface + pushes, radius)
    return poses, surface[:, :6, :6]


def _out_of_free_space(
    model: PreparedObject, poses: Poses, seen: Evidence, count: int, scale: float
) -> Tensor:
    """Points that stand in empty space are moved, across the view, to where they could be."""
    lines = look_along(model, poses, seen, count)
    length = torch.hypot(*lines.steps).clamp(min=1e-6)
    errors = (length - 0.5).clamp(min=0) * lines.points[2] / seen.K[0, 0]
    say = ((lines.gap > scale) & (errors > 0)) / (1 + (errors / (2 * scale)).square())
    directions = (poses.R[:, :2].mT @ (lines.steps / length).transpose(0, 1)).transpose(0, 1)
    return alignment.normal_equations(
        model.points[:count].T[:, None], directions, errors, say, model.diameter / 2
    )
