"""Integrating the pose flow."""

import torch

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Condition
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.geometry.poses import Poses


@torch.no_grad()
def sample_poses(
    flow: PoseFlow, condition: Condition, count: int, steps: int, generator: torch.Generator
) -> Poses:
    """(B, count) poses in the view frame, in diameters, by Euler steps on the manifold."""
    encoding = flow.encode(condition)
    poses = path.prior((len(condition.points), count), generator)
    for step in range(steps):
        t = torch.full_like(poses.p[..., :1], step / steps)
        poses = path.advance(
            poses, *path.velocity(poses, flow(encoding, poses, t), 1 - t), 1 / steps
        )
    return poses
