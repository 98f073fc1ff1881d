"""The paper's ways to choose among raw samples: DBSCAN with the Karcher mean, and distances."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import separations
from se3flow_ros.kernels import choices
from se3flow_ros.objects.prepared import PreparedObject

CLUSTER_ANGLE = math.radians(10)
CLUSTER_DISTANCE = 0.03
MOST_COMPARED = 512
"""Poses, each with every other."""


def distinct(
    model: PreparedObject, poses: Poses, score: Tensor, most: int, angle: float = CLUSTER_ANGLE
) -> Tensor:
    """Indices of the best poses that differ by `angle`, or by a move of like effect."""
    best = score.topk(min(len(score), MOST_COMPARED)).indices
    poses = poses[best]
    gaps = separations(poses, poses, model.symmetry, angle, angle * model.diameter / 2)
    return best[choices.suppress(gaps < 1, torch.arange(len(best)), most)]


def dbscan(gaps: Tensor, min_samples: int) -> Tensor:
    """Cluster labels (N,) from separations (N, N) with a radius of 1; -1 marks noise."""
    near = gaps <= 1
    core = near.sum(1) >= min_samples
    gap, nearest_core = gaps.masked_fill(~core, torch.inf).min(1)
    return choices.components(near & core & core[:, None])[nearest_core].masked_fill(gap > 1, -1)


def mean_pose(poses: Poses, weights: Tensor, iterations: int = 2) -> Poses:
    """The Karcher mean on SO(3) x R^3."""
    return Poses(
        rotations.karcher_mean(poses.R, weights, iterations), weights @ poses.p / weights.sum()
    )


def largest_cluster(poses: Poses, symmetry: Symmetry = Symmetry()) -> Tensor:
    """Indices of the members; where all is noise, of the pose nearest to the others."""
    gaps = separations(poses, poses, symmetry, CLUSTER_ANGLE, CLUSTER_DISTANCE)
    labels = dbscan(gaps, min_samples=3)
    if (labels < 0).all():
        return gaps.sum(1).argmin()[None]
    return (labels == labels[labels >= 0].mode().values).nonzero()[:, 0]


def best_by_distance(
    poses: Poses, points: Tensor, distance: Callable[[Tensor], Tensor], share: float
) -> Tensor:
    """Indices of the `share` of poses whose surface is nearest, on average, to `points` (N, 3).

    `distance` gives that of points (..., 3) in the object's frame.
    """
    means = torch.cat([
        distance(poses[rows].inverse().apply(points)).abs().mean(1)
        for rows in torch.arange(len(poses), device=points.device).split(128)
    ])  # fmt: skip
    return means.argsort()[: math.ceil(share * len(poses))]


def chamfer(model: PreparedObject, points: Tensor) -> Tensor:
    """(...) from points (..., 3) to the nearest of the object's."""
    return (points - model.points[model.nearest(points)]).norm(dim=-1)
