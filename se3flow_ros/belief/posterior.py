"""From proposals to weighted poses that cover everything the view allows."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from se3flow_ros.belief.likelihood import EVIDENCE, measure_fit, surface_distances
from se3flow_ros.belief.refinement import refine, slide
from se3flow_ros.belief.selection import separations
from se3flow_ros.errors import NotFound
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.observation import Observation

CELL_ANGLE = math.radians(4)
SLIDES = 72


@dataclass(frozen=True)
class Posterior:
    """Weighted poses of the centred object."""

    poses: Poses
    weights: Tensor
    local_covariance: Tensor
    """(N, 6, 6) around each pose, for body twists (turn, move in metres)."""


def infer(
    model: PreparedObject, proposals: Poses, seen: Observation, generator: torch.Generator
) -> Posterior:
    """Refine the proposals, explore what the view leaves open, and weigh the result."""
    device, size = model.device, model.diameter
    points = seen.points[:384]
    poses, _ = refine(model, proposals, points[:128], [0.08 * size, 0.04 * size, 0.02 * size])
    poses, curvature = refine(model, poses, points, [0.02 * size] * 3)
    residual = float(surface_distances(model, poses, seen.points).median(1).values.min())
    noise = min(max(1.5 * residual, 0.01 * size), 0.03 * size)
    fit = measure_fit(model, poses, seen, noise)
    score = fit.log_likelihood

    # A flow's samples crowd the middle of an arc. The first round goes all the way round from
    # the best of them; the second fills in around whatever has weight.
    for reach in (math.pi, 0.25):
        sharpness = 0.3 if reach == math.pi else 1.0
        chances = _weigh(poses, sharpness * score, size)
        parents = torch.multinomial(chances, SLIDES, replacement=True, generator=generator)
        angles = torch.linspace(-reach, reach, SLIDES + 1, device=device)[1:]
        moved = slide(model, poses[parents], curvature[parents], angles)
        moved, bends = refine(model, moved, points, [0.03 * size, 2 * noise, 2 * noise])
        score = torch.cat([score, measure_fit(model, moved, seen, noise).log_likelihood])
        poses, curvature = poses.join(moved), torch.cat([curvature, bends])

    best = measure_fit(model, poses[score.argmax()[None]], seen, noise)
    if best.unexplained + best.intruding > 0.45:
        raise NotFound(
            f"No pose explains the masked region: at best, {float(best.unexplained):.0%} of it is "
            "off the surface. Check that the mask shows this object, and the depth scale."
        )
    scale = curvature.new_tensor([1, 1, 1, size / 2, size / 2, size / 2])
    precision = curvature * EVIDENCE * (size / 2 / noise) ** 2
    # The poses' own scatter speaks for directions that are looser than a cell.
    precision = precision + torch.eye(6, device=device) / CELL_ANGLE**2
    covariance = torch.linalg.inv(precision) * scale * scale[:, None]
    return Posterior(poses, _weigh(poses, score, size), covariance)


def _weigh(poses: Poses, score: Tensor, diameter: float) -> Tensor:
    """Poses that share a cell share its weight, so mass does not follow the number of starts."""
    crowding = torch.exp(-separations(poses, CELL_ANGLE, CELL_ANGLE * diameter).square()).sum(1)
    return torch.softmax(score - crowding.log(), 0)
