"""The colours of training views: paint, lamps, shadows, a background and a camera's response."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry.camera import pixel_grid, rays
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.noise import smooth_noise
from se3flow_ros.training.draws import Draws


def photograph(
    model: PreparedObject,
    stretch: Tensor,
    truth: Poses,
    depth: Tensor,
    K: Tensor,
    visible: Tensor,
    draws: Draws,
) -> Tensor:
    """(B, H, W, 3) for the depths (B, H, W) of the object, scaled by `stretch` (B, 1, 3)."""
    count, size, _ = depth.shape
    points = rays(pixel_grid(size, size, depth.device), K) * depth.view(count, -1, 1)
    camera = truth.inverse()
    nearest = model.nearest_visible(camera.apply(points) / stretch, camera.p / stretch[:, 0])
    # Channels come first from here on, which makes every step below several times as fast.
    normals = (truth.R / stretch) @ F.embedding(nearest, model.normals).mT

    def blotches(channels: int, grain: float, most: float) -> Tensor:
        like = depth[:1].expand(count * channels, -1, -1)
        noise = smooth_noise(like, grain * size, draws.generator).view(count, channels, -1)
        return noise * draws.uniform(0, most, count, 1, 1)

    anything = draws.uniform(0.1, 0.9, count, 3, 1) + blotches(3, 0.12, 0.3)
    if model.has_colour:
        albedo = F.embedding(nearest, model.colours).mT.contiguous()
    else:
        # The real object may have any colours, so the flow must learn to ignore them.
        albedo = anything.roll(1, 0).clamp(0, 1)

    towards_camera = depth.new_tensor([0.0, 0.0, -1.0])
    lamp = F.normalize(draws.normal(count, 1, 3) + towards_camera, dim=-1)
    gloss = (F.normalize(lamp + towards_camera, dim=-1) @ normals).clamp(0.5, 1)
    ambient = draws.uniform(0.25, 1.0, count, 1, 1)
    shadow = (1 + blotches(1, 0.25, 1.5)).clamp(0, 1)
    light = ambient + (1.2 - ambient) * (lamp @ normals).clamp(min=0) * shadow
    # Hollows are darker, and they lie farther away than most of what shows.
    middle = depth.sum((1, 2), keepdim=True) / (depth > 0).sum((1, 2), keepdim=True).clamp(min=1)
    sunk = ((depth - middle).view(count, 1, -1) / model.diameter).clamp(min=0)
    light = light / (1 + sunk * draws.uniform(-5, 8, count, 1, 1).clamp(min=0))
    shine = (32 * gloss - 32).exp() * draws.uniform(0, 0.7, count, 1, 1) ** 2
    colour = torch.where(visible.view(count, 1, -1), albedo * light + shine, anything)

    balance = (0.3 * draws.normal(count, 1, 1) + 0.1 * draws.normal(count, 3, 1)).exp()
    saturation = draws.uniform(0.6, 1.6, count, 1, 1)
    response = (saturation * torch.eye(3, device=K.device) + (1 - saturation) / 3) * balance.mT
    gamma = draws.uniform(-0.4, 0.5, count, 1, 1).exp()
    colour = ((response @ colour).clamp(1e-3, 1).log() * gamma).exp()
    colour = colour + draws.normal(1, *colour.shape[1:]) * draws.uniform(0, 0.04, count, 1, 1)
    return colour.clamp(0, 1).mT.unflatten(1, (size, size))
