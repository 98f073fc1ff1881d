"""Modes, covariance and confidence of weighted poses."""

import itertools

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.belief import RIGHT_ANGLE, RIGHT_DISTANCE, Belief, Mode
from se3flow_ros.belief.posterior import Posterior
from se3flow_ros.belief.selection import CLUSTER_ANGLE, CLUSTER_DISTANCE, MOST_COMPARED, mean_pose
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold, separations
from se3flow_ros.kernels.choices import components
from se3flow_ros.objects.prepared import PreparedObject

NEGLIGIBLE = 1e-4


def summarise(
    model: PreparedObject,
    posterior: Posterior,
    count: int,
    generator: torch.Generator,
    best: Poses | None = None,
    presence: float = 1.0,
    folded: bool = True,
) -> Belief:
    """A belief with `count` hypotheses; if `folded`, each is the equivalent nearest to the best.

    Unless it is given, the best pose is the one most likely to be right. `presence` is the
    probability that any of the poses is.
    """
    live = posterior.weights > NEGLIGIBLE * posterior.weights.max()
    poses, weights, symmetry = posterior.poses[live], posterior.weights[live], model.symmetry
    merit = _merits(model, poses, weights)
    if best is None:
        best = local_mean(model, poses, weights, poses[merit.argmax()])
    given, poses = poses, fold(poses, best.R, symmetry)
    posterior = Posterior(poses, weights, posterior.local_covariance[live])
    angles, distances = (
        rotations.log(best.R.T @ poses.R).norm(dim=-1),
        (poses.p - best.p).norm(dim=-1),
    )
    # Each pose stands for a cloud, part of which may lie across the limit.
    blur = (posterior.local_covariance[:, :3, :3].diagonal(0, 1, 2).mean(1) + 1e-12).sqrt()
    right = torch.special.ndtr((RIGHT_ANGLE - angles) / blur) * (distances < RIGHT_DISTANCE)
    confidence = presence * min(float(weights @ right), 1.0)

    labels = components(
        separations(poses, poses, symmetry, 1.5 * CLUSTER_ANGLE, CLUSTER_DISTANCE) <= 1
    )
    first = labels[(angles / CLUSTER_ANGLE + distances / CLUSTER_DISTANCE).argmin()]
    modes = [_mode(model, posterior, labels == first, best)]
    for members in (labels == label for label in labels.unique() if label != first):
        if weights[members].sum() > 10 * NEGLIGIBLE:
            modes.append(_mode(model, posterior, members, poses[(merit * members).argmax()]))
    modes[1:] = sorted(modes[1:], key=lambda mode: -mode.mass)

    kept, shares = _thin(weights, count, generator)
    extent = model.size.cpu().numpy() / 2
    corners = np.array(list(itertools.product((-1, 1), repeat=3))) * extent + model.centre
    hypotheses = model.in_mesh_frame((poses if folded else given)[kept])
    variances = posterior.local_covariance[weights.argmax()].diag().view(2, 3)
    turn, move = variances.median(1).values.sqrt().tolist()
    in_mesh = symmetry.moved(np.array(model.centre))
    return Belief(hypotheses, shares, tuple(modes), confidence, corners, in_mesh, (turn, move))


def best_pose(model: PreparedObject, posterior: Posterior) -> Poses:
    """The pose most likely to be right."""
    poses, weights = posterior.poses, posterior.weights
    return local_mean(model, poses, weights, poses[_merits(model, poses, weights).argmax()])


def nearness(model: PreparedObject, first: Poses, second: Poses, width: float = 1.0) -> Tensor:
    """(N, M): 1 for equal poses, and 0.37 at `width` times the limits of a right pose."""
    gaps = separations(first, second, model.symmetry, width * RIGHT_ANGLE, width * RIGHT_DISTANCE)
    return torch.exp(-gaps.square())


def local_mean(model: PreparedObject, poses: Poses, weights: Tensor, around: Poses) -> Poses:
    """The mean of the poses near one pose, as the equivalent nearest to it."""
    shares = weights * nearness(model, around[None], poses)[0] ** 2
    # Within a few degrees, the chordal mean that the iterations start from is the same.
    return mean_pose(fold(poses, around.R, model.symmetry), shares, iterations=0)


def _merits(model: PreparedObject, poses: Poses, weights: Tensor) -> Tensor:
    # Among poses with like support, the one that fits best.
    return nearness(model, poses, poses) @ weights * (weights / weights.max()) ** 0.05


def _mode(model: PreparedObject, posterior: Posterior, members: Tensor, pose: Poses) -> Mode:
    poses, weights = (
        fold(posterior.poses[members], pose.R, model.symmetry),
        posterior.weights[members],
    )
    T = model.in_mesh_frame(pose)
    offsets = np.hstack([
        model.in_mesh_frame(poses)[:, :3, 3] - T[:3, 3],
        rotations.log(poses.R @ pose.R.T).cpu().numpy(),
    ])  # fmt: skip
    shares = (weights / weights.sum()).cpu().numpy()
    # A body twist at the centre, as a move of the mesh's origin and a turn about fixed axes.
    (x, y, z), to_fixed = model.centre, np.zeros((6, 6))
    to_fixed[:3, :3] = T[:3, :3] @ [[0, -z, y], [z, 0, -x], [-y, x, 0]]
    to_fixed[:3, 3:] = to_fixed[3:, :3] = T[:3, :3]
    local = posterior.local_covariance[members][weights.argmax()].cpu().numpy()
    covariance = (shares * offsets.T) @ offsets + to_fixed @ local @ to_fixed.T
    return Mode(T, min(float(weights.sum()), 1.0), (covariance + covariance.T) / 2)


def _thin(weights: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, np.ndarray]:
    """`count` poses whose new weights are unbiased (priority sampling), the heaviest first."""
    if len(weights) < count:
        # Too few: some are listed several times, and share their weight.
        rows = torch.arange(count, device=weights.device) % len(weights)
        kept, shares = _thin(weights[rows] / rows.bincount()[rows], count, generator)
        return rows[kept], shares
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
    few, count = len(belief.poses) <= MOST_COMPARED, min(len(belief.poses), MOST_COMPARED)
    poses = model.centred(belief.poses if few else belief.samples(count))
    weights = (belief.weights if few else np.full(count, 1 / count)).astype(np.float32)
    own = poses.to("cpu")
    gaps = separations(own, own, model.symmetry, angle, angle * model.diameter / 2).numpy()
    near, chosen = (gaps < 1).astype(np.float32), list[int]()
    open_weights = weights * (weights > NEGLIGIBLE)
    while len(chosen) < most and open_weights.any():
        chosen.append(int((near @ open_weights * (open_weights > 0)).argmax()))
        open_weights = open_weights * (gaps[chosen[-1]] >= 1)
        open_weights[chosen[-1]] = 0
    shares = np.bincount(gaps[chosen].argmin(0), weights, len(chosen))
    return poses[chosen], poses.p.new_tensor(shares)
