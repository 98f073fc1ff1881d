"""Integrating the pose flow."""

import torch

from se3flow_ros.flow import path
from se3flow_ros.flow.network import Encoding, PoseFlow
from se3flow_ros.geometry.poses import Poses

TRACKING_TIME = 0.8
"""At time 0 a pose says nothing of the end, so a step from there would forget the last frame."""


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
    stride = (1 - start) / steps
    for step in range(steps):
        t = torch.full_like(poses.p[..., :1], start + step * stride)
        poses = path.advance(poses, *flow.velocity(encoding, poses, t), stride)
    return poses
