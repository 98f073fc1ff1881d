"""Sampling grasps from the field averaged over pose hypotheses."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.network import SCALE, GraspFlow

Field = Callable[[Poses, float], tuple[Tensor, Tensor]]


def prior(shape: tuple[int, ...], generator: torch.Generator) -> Poses:
    """Grasps at time 0, in the network's lengths."""
    position = torch.randn(*shape, 3, generator=generator, device=generator.device)
    return Poses(rotations.uniform(shape, generator), position)


def averaged_field(
    flow: GraspFlow, cloud: Tensor, hypotheses: Poses, weights: Tensor, guidance: float
) -> Field:
    """The weighted mean of the fields of a centred `cloud` (N, 3) in each of K poses.

    Lengths are the network's. By equivariance the cloud is encoded once, and its latent is
    turned for each hypothesis.
    """
    latents, weights = hypotheses.R @ flow.encode(cloud[None]), weights / weights.sum()
    # Without a condition only the centre matters, so one evaluation serves all hypotheses.
    latents = torch.cat([latents, torch.zeros_like(latents[:1])])
    shares = F.pad(guidance * weights, (0, 1), value=1 - guidance)[:, None, None]
    centres = torch.cat([hypotheses.p, (weights @ hypotheses.p)[None]])[:, None]

    def field(grasps: Poses, t: float) -> tuple[Tensor, Tensor]:
        relative = Poses(grasps.R.expand(len(centres), -1, -1, -1), grasps.p - centres)
        angular, linear = flow(latents, relative, t)
        return (shares * angular).sum(0), (shares * linear).sum(0)

    return field


def integrate(field: Field, grasps: Poses, steps: int) -> Poses:
    """From time 0 to 1 by the fourth-order Runge-Kutta-Munthe-Kaas method."""

    def moved(start: Poses, step: Tensor) -> Poses:
        return Poses(rotations.exp(step[..., :3]) @ start.R, start.p + step[..., 3:])

    def slope(start: Poses, step: Tensor, t: float) -> Tensor:
        angular, linear = field(moved(start, step), t)
        bracket = torch.linalg.cross(step[..., :3], angular)
        angular = angular - bracket / 2 + torch.linalg.cross(step[..., :3], bracket) / 12
        return torch.cat([angular, linear], -1) / steps

    for index in range(steps):
        k1 = slope(grasps, grasps.p.new_zeros(len(grasps), 6), index / steps)
        k2 = slope(grasps, k1 / 2, (index + 0.5) / steps)
        k3 = slope(grasps, k2 / 2, (index + 0.5) / steps)
        k4 = slope(grasps, k3, (index + 1) / steps)
        grasps = moved(grasps, (k1 + 2 * k2 + 2 * k3 + k4) / 6)
    return grasps


@torch.no_grad()
def sample_grasps(
    flow: GraspFlow,
    points: Tensor,
    hypotheses: Poses,
    weights: Tensor,
    count: int,
    steps: int,
    guidance: float,
    generator: torch.Generator,
    from_above: bool = False,
) -> Poses:
    """Grasps, in metres in the hypotheses' frame, for an object with these surface `points`.

    `from_above` spends no start on a hand that points up, in a frame with z up.
    """
    points = points[: flow.config.points]
    centres = hypotheses.apply(points.mean(0, keepdim=True))[:, 0]
    middle = weights @ centres / weights.sum()
    scaled = Poses(hypotheses.R, SCALE * (centres - middle))
    field = averaged_field(flow, SCALE * (points - points.mean(0)), scaled, weights, guidance)
    starts = prior((count,), generator)
    if from_above:
        signs = -starts.R[:, 2:, 2:].sign()
        starts = Poses(torch.cat([starts.R[..., :1], signs * starts.R[..., 1:]], -1), starts.p)
    grasps = integrate(field, starts, steps)
    return Poses(grasps.R, grasps.p / SCALE + middle)
