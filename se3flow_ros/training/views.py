"""Rendered training views with the faults of real ones: light, occlusion, noise, loose masks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing, pixel_grid, rays
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.noise import smooth_noise, stereo_depth
from se3flow_ros.training.draws import Draws


def render_views(
    model: PreparedObject, size: int, count: int, draws: Draws
) -> tuple[MaskedImages, Poses]:
    """Square views from all sides, and the centred object's true pose in each."""
    distance = model.diameter * draws.uniform(0.6, 2.1, count).exp()
    truth = Poses(rotations.uniform((count,), draws.generator), F.pad(distance[:, None], (2, 0)))
    K = framing(distance, 2.15 * float(model.vertices.norm(dim=-1).max()), size)
    depth = render_depth(truth.apply(model.vertices), model.faces, K, size, size)
    silhouette = depth.isfinite()
    depth = depth.nan_to_num(posinf=0.0)
    colour = _shade(model, truth, depth, K, draws)

    hidden = _occluder(silhouette, draws)
    visible = silhouette & ~hidden
    distance = distance.view(-1, 1, 1)
    behind = (
        depth.amax((1, 2), keepdim=True) + model.diameter * draws.uniform(0, 1, count, 1, 1) ** 2
    )
    in_front = distance - model.diameter * draws.uniform(0.3, 1.0, count, 1, 1)
    depth = torch.where(hidden, in_front, torch.where(silhouette, depth, behind))
    colour = torch.where(visible[..., None], colour, draws.uniform(0, 1, count, 1, 1, 3))

    error = model.diameter * draws.uniform(0.04, 0.16, count, 1, 1) ** 2
    grain, holes = float(draws.uniform(0.025, 0.11, 1)) * size, float(draws.uniform(0, 0.5, 1)) ** 2
    measured = stereo_depth(depth, error / distance**2, grain, holes, draws.generator)
    # Many sensors also lose the pixels along the outline.
    rim = (_blur(visible) < 0.99) & draws.chance(0.3, count, 1, 1)
    measured = measured.masked_fill(rim, 0.0)
    slack = 0.15 * smooth_noise(depth, size / 10, draws.generator) + draws.uniform(
        -0.3, 0.3, count, 1, 1
    )
    mask = _blur(visible) > (0.5 + slack).clamp(0.05, 0.95)

    # A thin object seen end on can vanish under these faults; such a view is left out.
    kept = (mask & (measured > 0)).sum((1, 2)) >= 16
    return MaskedImages(colour[kept], measured[kept], mask[kept], K[kept]), truth[kept]


def _blur(mask: Tensor) -> Tensor:
    return F.avg_pool2d(mask[:, None].float(), 3, 1, 1)[:, 0]


def _occluder(silhouette: Tensor, draws: Draws) -> Tensor:
    """In half of the views, a wedge or a band that hides up to half of the object."""
    count, size, _ = silhouette.shape
    pixels = pixel_grid(size, size, silhouette.device) / size - 0.5
    first = draws.direction(count, 2)
    second = torch.where(draws.chance(0.25, count, 1), -first, draws.direction(count, 2))
    hidden = (first @ pixels.T > draws.uniform(-0.1, 0.3, count, 1)) & (
        second @ pixels.T > draws.uniform(-0.4, 0.05, count, 1)
    )
    hidden = hidden.view_as(silhouette)
    mild = (hidden & silhouette).sum((1, 2)) < 0.5 * silhouette.sum((1, 2))
    return hidden & (mild & draws.chance(0.6, count)).view(-1, 1, 1)


def _shade(model: PreparedObject, truth: Poses, depth: Tensor, K: Tensor, draws: Draws) -> Tensor:
    """(B, H, W, 3) colours under a random lamp, through a random camera response."""
    count, size, _ = depth.shape
    points = rays(pixel_grid(size, size, depth.device), K) * depth.view(count, -1, 1)
    camera = truth.inverse()
    nearest = model.nearest_visible(camera.apply(points), camera.p)
    normals = F.embedding(nearest, model.normals) @ truth.R.mT
    albedo = F.embedding(nearest, model.colours)
    if not model.has_colour:
        # The real object may have any colours, so the flow must learn to ignore them.
        blotches = smooth_noise(depth.repeat_interleave(3, 0), 0.15 * size, draws.generator)
        blotches = blotches.view(count, 3, -1).mT * draws.uniform(0, 0.3, count, 1, 1)
        albedo = (draws.uniform(0.1, 0.9, count, 1, 3) + blotches).clamp(0, 1)

    towards_camera = depth.new_tensor([[0.0], [0.0], [-1.0]])
    lamp = F.normalize(draws.normal(count, 3, 1) + towards_camera, dim=1)
    gloss = (normals @ F.normalize(lamp + towards_camera, dim=1)).clamp(min=0.5) ** 32
    ambient = draws.uniform(0.25, 1.0, count, 1, 1)
    light = ambient + (1.2 - ambient) * (normals @ lamp).clamp(min=0)
    colour = albedo * light + gloss * draws.uniform(0, 0.7, count, 1, 1) ** 2
    colour = colour * (0.3 * draws.normal(count, 1, 1) + 0.1 * draws.normal(count, 1, 3)).exp()
    grey = colour.mean(-1, keepdim=True)
    colour = (grey + (colour - grey) * draws.uniform(0.6, 1.5, count, 1, 1)).clamp(1e-3, 1)
    colour = colour ** draws.uniform(-0.4, 0.5, count, 1, 1).exp()
    colour = colour + draws.normal(*colour.shape) * draws.uniform(0, 0.04, count, 1, 1)
    return colour.clamp(0, 1).view(count, size, size, 3)
