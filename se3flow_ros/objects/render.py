"""Pictures of a prepared object in its own colours, lit from the camera."""

import torch
from torch import Tensor

from se3flow_ros.geometry.camera import pixel_grid, rays
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject


def render(
    model: PreparedObject, poses: Poses, K: Tensor, height: int, width: int
) -> tuple[Tensor, Tensor]:
    """Colours (B, height, width, 3) on white, and depths that are 0 off the object."""
    depth = render_depth(poses.apply(model.vertices), model.faces, K, height, width)
    depth = depth.nan_to_num(posinf=0)
    points = rays(pixel_grid(height, width, model.device), K) * depth.flatten(1)[..., None]
    camera = poses.inverse()
    nearest = model.nearest_visible(camera.apply(points), camera.p)
    light = 0.55 + 0.55 * (model.normals[nearest] @ poses.R.mT)[..., 2:].abs()
    colours = (model.colours[nearest] * light).clamp(0, 1).view(-1, height, width, 3)
    return torch.where(depth[..., None] > 0, colours, 1.0), depth
