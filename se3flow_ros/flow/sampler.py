"""Integrating the pose flow."""

import torch

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Condition
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.geometry.poses import Poses

TRACKING_TIME = 0.8
"""At time 0 a pose says nothing of the end, so a step from there would forget the last frame."""


@torch.no_grad()
def sample_poses(
    flow: PoseFlow, condition: Condition, count: int, steps: int, generator: torch.Generator
) -> Poses:
    """(B, count) poses in the view frame, in diameters, by Euler steps on the manifold."""
    encoding = flow.encode(condition)
    poses = path.prior((len(condition.points), count), generator)
    for step in range(steps):
        t = torch.full_like(poses.p[..., :1], step / steps)
        poses = path.advance(poses, *flow.velocity(encoding, poses, t), 1 / steps)
    return poses


@torch.no_grad()
def step_from(flow: PoseFlow, condition: Condition, last: Poses) -> Poses:
    """Tracking: one step from the last poses (B, K), taken as nearly at the end of their paths."""
    return flow(flow.encode(condition), last, torch.full_like(last.p[..., :1], TRACKING_TIME))
