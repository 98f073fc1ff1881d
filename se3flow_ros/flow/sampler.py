"""Integrating the pose flow."""

import torch

from se3flow_ros.flow import path
from se3flow_ros.flow.network import Encoding, PoseFlow
from se3flow_ros.geometry.poses import Poses

TRACKING_TIME = 0.8
"""At time 0 a pose says nothing of the end, so a step from there would forget the last frame."""
AT_ONCE = 256
"""Poses whose activations stay in a CPU's cache."""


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
