"""Rendered training views with the faults of real ones: light, occlusion, noise, loose masks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing, pixel_grid
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.noise import smooth_noise, stereo_depth
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.lighting import photograph


@dataclass(frozen=True)
class Views:
    """B annotated images."""

    images: MaskedImages
    truth: Poses
    """(B,) of the centred object, in the optical frame."""
    size: Tensor
    """(B, 3) the sides of its box, in metres."""


def render_views(
    model: PreparedObject, size: int, count: int, draws: Draws, stretch: Tensor | None = None
) -> Views:
    """Square views from all sides. In each, the object's axes may be scaled by `stretch` (B, 3)."""
    stretch = (model.size.new_ones(count, 3) if stretch is None else stretch)[:, None]
    vertices, diameter = model.vertices * stretch, model.diameter
    distance = diameter * draws.uniform(0.6, 2.3, count).exp()
    truth = Poses(rotations.uniform((count,), draws.generator), F.pad(distance[:, None], (2, 0)))
    K = framing(distance, 2.15 * vertices.norm(dim=-1).amax(1), size)
    depth = render_depth(truth.apply(vertices), model.faces, K, size, size)
    silhouette = depth.isfinite()
    depth = depth.nan_to_num(posinf=0.0)
    hidden = _occluder(silhouette, draws)
    visible = silhouette & ~hidden
    colour = photograph(model, stretch, truth, depth, K, visible, draws)

    distance = distance.view(-1, 1, 1)
    # The background is a slope that may touch the object, as a table does.
    slope = draws.normal(count, 2) @ (pixel_grid(size, size, K.device) / size - 0.5).T
    behind = diameter * (slope.view_as(depth) + draws.uniform(0, 1, count, 1, 1) ** 2) + distance
    behind = behind + ((depth - behind) * silhouette).amax((1, 2), keepdim=True)
    in_front = distance - diameter * draws.uniform(0.2, 1.0, count, 1, 1)
    depth = torch.where(hidden, in_front, torch.where(silhouette, depth, behind))

    error = (draws.uniform(0.015, 0.075, count, 1, 1) ** 2).clamp(max=0.045 * diameter)
    grain, holes = (
        float(draws.uniform(0.025, 0.11, 1)) * size,
        float(draws.uniform(0, 0.55, 1)) ** 2,
    )
    measured = stereo_depth(depth, error / distance**2, grain, holes, draws.generator)
    # Many sensors also lose the pixels along the outline, and few align depth exactly with colour.
    edge = _blur(visible)
    measured = measured.masked_fill((edge < 0.99) & draws.chance(0.3, count, 1, 1), 0.0)
    measured = measured.roll((0.01 * size * draws.normal(2)).round().int().tolist(), (1, 2))
    slack = 0.25 * smooth_noise(depth, size / 10, draws.generator)
    mask = edge > (draws.uniform(0.1, 0.9, count, 1, 1) + slack).clamp(0.05, 0.95)

    # A thin object seen end on can vanish under these faults; such a view is left out.
    kept = (mask & (measured > 0)).sum((1, 2)) >= 16
    images = MaskedImages(colour[kept], measured[kept], mask[kept], K[kept])
    return Views(images, truth[kept], model.size * stretch[kept, 0])


def _blur(mask: Tensor) -> Tensor:
    padded = F.pad(mask.float(), (1, 1, 1, 1))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def _occluder(silhouette: Tensor, draws: Draws) -> Tensor:
    """In half of the views, a wedge, a band or a disc that hides up to 60% of the object."""
    count, size, _ = silhouette.shape
    pixels = pixel_grid(size, size, silhouette.device) / size - 0.5
    first = draws.direction(count, 2)
    second = torch.where(draws.chance(0.25, count, 1), -first, draws.direction(count, 2))
    hidden = (first @ pixels.T > draws.uniform(-0.1, 0.3, count, 1)) & (
        second @ pixels.T > draws.uniform(-0.4, 0.05, count, 1)
    )
    disc = torch.cdist(first * draws.uniform(0.25, 0.6, count, 1), pixels)
    disc = disc < draws.uniform(0.15, 0.45, count, 1)
    hidden = torch.where(draws.chance(0.35, count, 1), disc, hidden).view_as(silhouette)
    mild = (hidden & silhouette).sum((1, 2)) < 0.6 * silhouette.sum((1, 2))
    return hidden & (mild & draws.chance(0.6, count)).view(-1, 1, 1)
