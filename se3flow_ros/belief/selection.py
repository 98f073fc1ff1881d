"""The paper's ways to choose among raw samples: DBSCAN with the Karcher mean, and Chamfer."""

import math

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject

CLUSTER_ANGLE = math.radians(10)
CLUSTER_DISTANCE = 0.03


def separations(poses: Poses, angle: float, distance: float) -> Tensor:
    """(N, N) distances between poses, in which `angle` and `distance` each count as 1."""
    offsets = torch.cdist(poses.p.double(), poses.p.double()).float()
    return torch.hypot(rotations.pairwise_angles(poses.R, poses.R) / angle, offsets / distance)


def dbscan(gaps: Tensor, min_samples: int) -> Tensor:
    """Cluster labels (N,) from separations (N, N) with a radius of 1; -1 marks noise."""
    near = gaps <= 1
    core = near.sum(1) >= min_samples
    _, components = connected_components((near & core & core[:, None]).cpu().numpy())
    gap, nearest_core = gaps.masked_fill(~core, torch.inf).min(1)
    return (
        torch.tensor(components, device=gaps.device)[nearest_core].masked_fill(gap > 1, -1).long()
    )


def mean_pose(poses: Poses, weights: Tensor) -> Poses:
    """The Karcher mean on SO(3) x R^3."""
    return Poses(rotations.karcher_mean(poses.R, weights), weights @ poses.p / weights.sum())


def largest_cluster(poses: Poses) -> Tensor:
    """Indices of the members; where all is noise, of the pose nearest to the others."""
    gaps = separations(poses, CLUSTER_ANGLE, CLUSTER_DISTANCE)
    labels = dbscan(gaps, min_samples=3)
    if (labels < 0).all():
        return gaps.sum(1).argmin()[None]
    return (labels == labels[labels >= 0].mode().values).nonzero()[:, 0]


def best_by_chamfer(poses: Poses, points: Tensor, model: PreparedObject, share: float) -> Tensor:
    """Indices of the `share` of poses whose surface is nearest, on average, to `points` (N, 3)."""
    local = poses.inverse().apply(points)
    distances = (local - model.points[model.nearest(local)]).norm(dim=-1).mean(1)
    return distances.argsort()[: math.ceil(share * len(poses))]
