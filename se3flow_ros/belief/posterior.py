"""From proposals to weighted poses that cover everything the view allows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.evidence import POINTS, Evidence
from se3flow_ros.belief.likelihood import Fit, estimate_noise, measure_fit, steepness, worth
from se3flow_ros.belief.refinement import priors, refine
from se3flow_ros.belief.registration import colour_shift
from se3flow_ros.belief.selection import distinct
from se3flow_ros.geometry import alignment, rotations, symmetry
from se3flow_ros.geometry.clouds import suppress
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels.equations import loosest_line
from se3flow_ros.kernels.resting import leaning
from se3flow_ros.objects.prepared import PreparedObject

CELL = math.radians(4)
"""Poses within about this angle, or a move of like effect, stand for the same volume."""
REACH = math.radians(10)
"""How far one round of filling in goes along a direction that the view leaves open."""
LOOSE = 0.012
"""The curvature below which a turn is worth following all the way round."""
RING = 48
SHARPNESSES = (1.0, 1.0, 0.6, 0.25)
"""How well a real object matches its mesh is not known, so the belief is the mean over these
powers of the likelihood. A narrow lead then never gives certainty."""


@dataclass(frozen=True)
class Posterior:
    """Weighted poses of the centred object."""

    poses: Poses
    weights: Tensor
    local_covariance: Tensor
    """(N, 6, 6) around each pose, for body twists (turn, move in metres)."""

    def moved(self, new_old: Poses) -> Posterior:
        """The same in another frame."""
        return replace(self, poses=new_old @ self.poses)


@dataclass(frozen=True)
class Candidates:
    """Refined poses with their fit to one view."""

    poses: Poses
    fit: Fit
    curvature: Tensor
    noise: float
    shift: Tensor
    """See `Evidence`."""

    def join(self, other: Candidates) -> Candidates:
        """Both sets."""
        fit = Fit(
            torch.cat([self.fit.terms, other.fit.terms]),
            self.fit.worth,
            torch.cat([self.fit.log_prior, other.fit.log_prior]),
        )
        return Candidates(
            self.poses.join(other.poses),
            fit,
            torch.cat([self.curvature, other.curvature]),
            self.noise,
            self.shift,
        )

    def precision(self, model: PreparedObject, within: float) -> Tensor:
        """(N, 6, 6) of twists in radians and radii, with a prior of this standard deviation."""
        steep = steepness(model, self.fit.worth, self.noise)
        return self.curvature * steep + torch.eye(6, device=model.device) / within**2

    def log_volumes(self, model: PreparedObject) -> Tensor:
        """What each pose stands for: its peak's width, shared among the poses that crowd it.

        So a mode's mass does not follow the number of starts that fell into it.
        """
        gaps = symmetry.separations(
            self.poses, self.poses, model.symmetry, CELL, CELL * model.diameter
        )
        return (
            -self.precision(model, CELL / 2**0.5).logdet() / 2
            - torch.exp(-gaps.square()).sum(1).log()
        )

    def weights(self, model: PreparedObject, sharpness: float = 1.0) -> Tensor:
        """(N,), summing to 1."""
        return torch.softmax(sharpness * self.fit.score + self.log_volumes(model), 0)

    def posterior(self, model: PreparedObject) -> Posterior:
        """The weighted poses."""
        scale = self.curvature.new_tensor([1, 1, 1, *[model.diameter / 2] * 3])
        covariance = torch.linalg.inv(self.precision(model, CELL)) * scale * scale[:, None]
        logs = scale.new_tensor(SHARPNESSES)[:, None] * self.fit.score + self.log_volumes(model)
        return Posterior(self.poses, logs.softmax(1).mean(0), covariance)


def explore(
    model: PreparedObject, proposals: Poses, seen: Evidence, generator: torch.Generator
) -> Candidates:
    """Refine the proposals, try their rivals, and fill in around whatever has weight."""
    size = model.diameter
    poses, _ = refine(model, proposals, seen, 128, [0.06 * size, 0.03 * size])
    poses, curvature = refine(model, poses, seen, 256, [0.02 * size] * 2)
    noise = estimate_noise(model, poses, seen)
    if model.has_colour:
        leader = poses[measure_fit(model, poses, seen, noise, 96).score.argmax()[None]]
        seen = replace(seen, shift=colour_shift(model, leader, seen))

    nat = 1 / steepness(model, worth(seen), noise)

    def settle(poses: Poses, steps: int) -> Candidates:
        poses, curvature = refine(model, poses, seen, 384, [3 * noise] * steps, prior=priors(nat))
        fit = measure_fit(model, poses, seen, noise, POINTS)
        return Candidates(poses, fit, curvature, noise, seen.shift)

    rough = measure_fit(model, poses, seen, noise, 256)
    rivals = _rivals(model, Candidates(poses, rough, curvature, noise, seen.shift))
    if len(rivals):
        poses = poses.join(refine(model, rivals, seen, 96, [0.04 * size, 0.02 * size])[0])
    own = poses[: len(proposals)]
    if len(near := own[leaning(model.rests, own.R, own.p, seen.support, 0.25 * size)]):
        steps = [0.06 * size, 0.04 * size, 0.02 * size]
        poses = poses.join(refine(model, near, seen, 128, steps, prior=priors(nat, True))[0])
    score = measure_fit(model, poses, seen, noise, 160).score
    kept = distinct(model, poses, score, 48, CELL)
    found = settle(poses[kept[score[kept] > score.max() - 40]], 3)

    for sharpness, count in ((0.3, 24), (0.7, 24)):
        parents = torch.multinomial(
            found.weights(model, sharpness), count, True, generator=generator
        )
        root = torch.linalg.cholesky(found.precision(model, REACH)[parents], upper=True)
        luck = torch.randn(count, 6, 1, generator=generator, device=model.device)
        twists = torch.linalg.solve_triangular(root, luck, upper=True)[..., 0]
        found = found.join(settle(alignment.twisted(found.poses[parents], twists, size / 2), 2))
    return found


def _rivals(model: PreparedObject, found: Candidates) -> Poses:
    """The best poses' lookalikes, and the best poses turned about any axis they can spin on."""
    score = found.fit.score
    leaders = found.poses[distinct(model, found.poses, score, 2)]
    twins = leaders[:, None] @ Poses(model.lookalikes[:, :3, :3], model.lookalikes[:, :3, 3])

    axes, pivots, costs = loosest_line(found.curvature, model.diameter / 2)
    loose = (costs < LOOSE) & (score > score.max() - 60)
    for free in axes.new_tensor(model.symmetry.axes):
        loose &= (axes @ free).abs() < 0.9
    poses, axes, pivots = found.poses[loose], axes[loose], pivots[loose]
    # Two poses lie on one ring if the turn between them is about its axis.
    carried = F.normalize(torch.einsum("jab,ib->ija", poses.R, axes), dim=-1)
    same = (carried * carried.diagonal().T[:, None]).sum(-1) > math.cos(0.3)
    chosen = suppress(same, -score[loose], 3)
    angles = torch.arange(1, RING, device=model.device)[:, None] * 2 * math.pi / RING
    rings = poses[chosen][:, None] @ symmetry.about(
        rotations.exp(angles * axes[chosen, None]), pivots[chosen, None]
    )
    return twins.flat().join(rings.flat())
