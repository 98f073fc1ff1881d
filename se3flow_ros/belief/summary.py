"""Modes, covariance and confidence of weighted poses."""

import itertools

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.belief import RIGHT_ANGLE, RIGHT_DISTANCE, Belief, Mode
from se3flow_ros.belief.posterior import Posterior
from se3flow_ros.belief.selection import CLUSTER_ANGLE, CLUSTER_DISTANCE, dbscan, separations
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject

NEGLIGIBLE = 1e-4


def summarise(
    model: PreparedObject,
    posterior: Posterior,
    count: int,
    generator: torch.Generator,
    best: Poses | None = None,
) -> Belief:
    """A belief with up to `count` hypotheses.

    Unless it is given, the best pose is the one most likely to be right.
    """
    poses, weights = posterior.poses, posterior.weights
    support = torch.exp(-separations(poses, RIGHT_ANGLE, RIGHT_DISTANCE).square()) @ weights
    # Among poses with like support, the one that fits best.
    merit = support * (weights / weights.max()) ** 0.05
    if best is None:
        best = poses[merit.argmax()]
    angles = rotations.pairwise_angles(best.R[None], poses.R)[0]
    distances = (poses.p - best.p).norm(dim=-1)
    confidence = float(weights[(angles < RIGHT_ANGLE) & (distances < RIGHT_DISTANCE)].sum())

    live = (weights > NEGLIGIBLE * weights.max()).nonzero()[:, 0]
    labels = dbscan(separations(poses[live], 1.5 * CLUSTER_ANGLE, CLUSTER_DISTANCE), min_samples=1)
    first = labels[(angles / CLUSTER_ANGLE + distances / CLUSTER_DISTANCE)[live].argmin()]
    modes = [_mode(model, posterior, live[labels == first], best)]
    for label in labels.unique():
        members = live[labels == label]
        if label != first and weights[members].sum() > 10 * NEGLIGIBLE:
            modes.append(_mode(model, posterior, members, poses[members[merit[members].argmax()]]))
    modes[1:] = sorted(modes[1:], key=lambda mode: -mode.mass)

    kept, shares = _thin(weights, count, generator)
    extent = model.points.abs().amax(0).cpu().numpy()
    corners = np.array(list(itertools.product((-1, 1), repeat=3))) * extent + model.centre
    return Belief(
        model.in_mesh_frame(poses[kept]), shares, tuple(modes), min(confidence, 1.0), corners
    )


def _mode(model: PreparedObject, posterior: Posterior, members: Tensor, pose: Poses) -> Mode:
    poses, weights = posterior.poses[members], posterior.weights[members]
    T = model.in_mesh_frame(pose)
    offsets = np.hstack([
        model.in_mesh_frame(poses)[:, :3, 3] - T[:3, 3],
        rotations.log(poses.R @ pose.R.T).cpu().numpy(),
    ])  # fmt: skip
    shares = (weights / weights.sum()).cpu().numpy()
    # A body twist at the centre, as a move of the mesh's origin and a turn about fixed axes.
    lever = T[:3, :3] @ np.cross(model.centre, np.eye(3)).T
    to_fixed = np.block([[lever, T[:3, :3]], [T[:3, :3], np.zeros((3, 3))]])
    local = posterior.local_covariance[members[weights.argmax()]].cpu().numpy()
    covariance = (shares * offsets.T) @ offsets + to_fixed @ local @ to_fixed.T
    return Mode(T, min(float(weights.sum()), 1.0), (covariance + covariance.T) / 2)


def _thin(weights: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, np.ndarray]:
    """Distinct poses whose new weights are unbiased (priority sampling), the heaviest first."""
    luck = 1 - torch.rand(len(weights), generator=generator, device=weights.device)
    priority, order = (weights / luck).sort(descending=True)
    floor = float(priority[count]) if count < len(weights) else 0.0
    kept = order[:count][weights[order[:count]].argsort(descending=True, stable=True)]
    shares = weights[kept].clamp(min=floor).cpu().numpy().astype(float)
    return kept, shares / shares.sum()


def representatives(
    model: PreparedObject, belief: Belief, most: int, angle: float
) -> tuple[Poses, Tensor]:
    """At most `most` centred poses that stand for the belief, with their weights.

    Hypotheses nearer to one another than `angle`, or a move of like effect, are merged.
    """
    poses = model.centred(belief.poses)
    weights = torch.tensor(belief.weights, dtype=torch.float32, device=model.device)
    gaps = separations(poses, angle, angle * model.diameter / 2)
    chosen: list[int] = []
    open_weights = weights * (weights > NEGLIGIBLE)
    while len(chosen) < most and open_weights.sum() > 0:
        chosen.append(int(((gaps < 1).float() @ open_weights * (open_weights > 0)).argmax()))
        open_weights = open_weights * (gaps[chosen[-1]] >= 1)
    return poses[chosen], weights.new_zeros(len(chosen)).index_add(
        0, gaps[chosen].argmin(0), weights
    )
