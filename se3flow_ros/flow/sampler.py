"""Integrating the pose flow."""

from dataclasses import dataclass

import torch
from torch import Tensor

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Dinov2, ViewFrames, make_condition
from se3flow_ros.flow.network import Encoding, PoseFlow
from se3flow_ros.flow.votes import Votes
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.sensing.cloud import MaskedImages

TRACKING_TIME = 0.8
"""At time 0 a pose says nothing of the end, so a step from there would forget the last frame."""
AT_ONCE = 256
"""Poses whose activations stay in a CPU's cache."""


@dataclass(frozen=True)
class Samples:
    """What a flow makes of B views."""

    poses: Poses
    """(B, K) in the optical frame."""
    frames: ViewFrames
    size: Tensor
    """See `Encoding`."""
    votes: Votes | None


def sample_views(
    flow: PoseFlow,
    dino: Dinov2,
    images: MaskedImages,
    diameter: float,
    starts: int | Poses,
    steps: int,
    generator: torch.Generator,
) -> Samples:
    """So many new samples, or those tracked from the poses (B, K). It suits `replay`."""
    condition, frames = make_condition(images, dino, flow.config, diameter, generator)
    encoding = flow.encode(condition)
    if isinstance(starts, Poses):
        ends = integrate(flow, encoding, frames.from_camera(starts), TRACKING_TIME, steps)
    else:
        ends = sample_poses(flow, encoding, starts, steps, generator)
    return Samples(frames.to_camera(ends), frames, encoding.size, encoding.votes)


@torch.no_grad()
def sample_poses(
    flow: PoseFlow, encoding: Encoding, count: int, steps: int, generator: torch.Generator
) -> Poses:
    """(B, count) poses in the view frame, by Euler steps on the manifold."""
    poses = path.prior((len(encoding.attend), count), generator)
    return integrate(flow, encoding, poses, 0.0, steps)


@torch.no_grad()
def integrate(flow: PoseFlow, encoding: Encoding, poses: Poses, start: float, steps: int) -> Poses:
    """From `poses` (B, K) at the time `start`, to the end."""
    stride, count = (1 - start) / steps, poses.p.shape[1]
    if count > AT_ONCE and poses.p.is_cpu:
        parts = [poses[:, first : first + AT_ONCE] for first in range(0, count, AT_ONCE)]
        ends = [integrate(flow, encoding, part, start, steps) for part in parts]
        return Poses(torch.cat([end.R for end in ends], 1), torch.cat([end.p for end in ends], 1))
    for step in range(steps):
        t = torch.full_like(poses.p[..., :1], start + step * stride)
        poses = path.advance(poses, *flow.velocity(encoding, poses, t), stride)
    return poses
