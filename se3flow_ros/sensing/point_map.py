"""The object as a small image of points and colours, turned and stretched to fill it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import pixel_grid, project, sampling_grid
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.sensing.cloud import MaskedImages

STRETCH = 2.5
"""The most by which one side of a map is magnified more than the other."""


def point_map(
    images: MaskedImages, centre: Tensor, reach: Tensor, size: int, generator: torch.Generator
) -> tuple[Poses, Tensor, Tensor, Tensor]:
    """Each view's frame, and its points, colours and coverage, in rows of `size` pixels.

    The frame sits at `centre` (B, 3), with z along the ray to it and x along the mask's long axis.
    Coverage (B, size * size, 2) is each pixel's share in the mask, and its share with a depth.
    Depths farther than `reach` (B,) from the centre's are background that the mask spilled onto.
    """
    facing = rotations.from_z_to(centre)
    outline = images.sample_rays(512, generator) @ facing
    outline = outline[..., :2] / outline[..., 2:]
    x, y = (outline - outline.mean(1, keepdim=True)).unbind(-1)
    angle = torch.atan2(2 * (x * y).sum(1), (x * x - y * y).sum(1)) / 2
    roll = rotations.exp(F.pad(angle[:, None], (2, 0)))
    frame, ordered = Poses(facing @ roll, centre), (outline @ roll[:, :2, :2]).sort(1).values
    low, high = ordered[:, 2, None], ordered[:, -3, None]
    sides = 1.15 * (high - low).maximum((high - low).amax(-1, keepdim=True) / STRETCH)

    _, height, width = images.mask.shape
    # Sampling at twice the size and averaging keeps large objects from aliasing.
    fine = 2 if max(height, width) > 2 * size else 1

    def sights(cells: int) -> Tensor:
        share = (pixel_grid(cells, cells, centre.device) + 0.5) / cells - 0.5
        return F.pad((low + high) / 2 + sides * share, (0, 1), value=1.0) @ frame.R.mT

    grid = sampling_grid(project(sights(fine * size), images.K), height, width)
    relief = images.depth - centre[:, 2, None, None]
    measured, near = images.depth > 0, relief.abs() < reach[:, None, None]
    known = (images.mask & measured & near).float()
    mask = (images.mask & (near | ~measured)).float()
    layers = torch.stack([*images.colour.movedim(-1, 0), mask, known, relief * known], 1)
    layers = F.grid_sample(layers, grid.unflatten(1, (fine * size, -1)), align_corners=False)
    layers = F.avg_pool2d(layers, fine) if fine > 1 else layers

    # A hole takes the depth around it, so that it is no step for the network.
    around = F.interpolate(F.avg_pool2d(layers[:, 4:], 8), size, mode="bilinear")
    weight, relief = (layers[:, 4:] + 1e-3 * around).flatten(2).unbind(1)
    depth, rays = centre[:, 2:] + relief / (weight + 1e-9), sights(size)
    points = frame.inverse().apply(rays * (depth / rays[..., 2])[..., None])
    colours, coverage = layers[:, :5].flatten(2).mT.split([3, 2], -1)
    return frame, points, colours, coverage
