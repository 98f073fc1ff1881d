"""An observation, made ready for testing many poses against it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.support import find_support, heights
from se3flow_ros.geometry import colour
from se3flow_ros.geometry.camera import pixel_grid, project, rays
from se3flow_ros.geometry.clouds import draw
from se3flow_ros.geometry.images import widened
from se3flow_ros.lazy import lazy
from se3flow_ros.sensing.observation import Observation

POINTS = 512
MASK_ERROR = 3.0
"""Pixels of the camera's image by which a mask's outline may be off."""
PIXELS_PER_MEASUREMENT = 30.0
"""Stereo and structured light match patches, so neighbouring pixels share their errors."""


@dataclass(frozen=True)
class Evidence:
    """In the optical frame. The points are in random order, so the first few are a fair sample."""

    observation: Observation
    blur: float
    """Pixels by which colours are blurred."""
    surely_on: Tensor
    """(H, W) how far each pixel is trusted to show the object."""
    points: Tensor
    """(N, 3) on the object."""
    trust: Tensor
    """(N,) up to 1; less at the mask's rim, which may have spilled onto something else."""
    K: Tensor
    pixels: Tensor
    """(H, W, 4), with a border that stands for all outside the window: the depth up to which
    space is empty, pixels to the mask, and the step (u, v) to where the object could be."""
    edge: float
    """Pixels within which the outline is not known."""
    support: Tensor | None
    area: float
    """Square metres that the mask covers, across the line of sight."""
    measurements: float
    """Independent depths within the mask."""
    roughness: float
    """Metres of depth noise, judged without the mesh."""
    covered_towards: Tensor
    """(2,) the image direction in which something hides the rest of the object."""
    shift: Tensor
    """(2,) pixels from a place in the depth image to the same place in the colour image."""

    @lazy
    def tones(self) -> Tensor:
        """(3, N) the points' blurred colours."""
        image, pixels = self.observation.images.colour[0], project(self.points, self.K)
        # Each pixel is taken in with the weight of the depth pixel that it belongs to.
        across, down = (
            torch.exp(-((places - centres[:, None]) / self.blur).square().clamp(max=40) / 2)
            for places, centres in zip(
                (torch.arange(size, device=image.device) for size in image.shape[1::-1]),
                (pixels + self.shift).T,
                strict=True,
            )
        )
        weights = self.surely_on.roll(self.shift.round().int().tolist(), (1, 0))
        layers = F.pad(image, (0, 1), value=1.0) * weights[..., None]
        sums = (across[:, None] @ (down @ layers.flatten(1)).view(len(pixels), -1, 4))[:, 0]
        return colour.tones(sums[:, :3] / sums[:, 3:].clamp(min=1e-9)).T.contiguous()


def gather_evidence(
    seen: Observation,
    diameter: float,
    generator: torch.Generator,
    supporting: Callable[[Tensor, Tensor, float], Tensor | None] = find_support,
) -> Evidence:
    """The per-frame work that all poses share. `supporting` gives the plane under the object."""
    depth, mask, K = seen.images.depth[0], seen.images.mask[0], seen.images.K[0]
    device, centre = depth.device, seen.centre
    pixel = float(centre[2] / (K[0, 0] * K[1, 1]).sqrt())
    edge = MASK_ERROR / seen.stride + 0.004 * diameter / pixel
    grid = pixel_grid(depth.shape[0], depth.shape[1], device)
    cloud = rays(grid, K) * depth.view(-1, 1)
    close = (depth.flatten() > 0) & ((cloud - centre).norm(dim=1) < diameter)
    # Holes count as the inside, or a frame with many of them would be all rim.
    inward, outward = _distances(mask)[0], _distances(~mask)[0]

    inside, outside = close & mask.flatten(), close & (outward.flatten() > edge)
    roughness = _roughness(depth * close.view_as(mask), max(1, round(8 / seen.stride)))
    tolerance = 0.002 + max(0.003 * float(centre[2]), 2 * roughness)
    around = cloud[draw(outside, 768 if outside.sum() > 200 else 0, generator)]
    support = supporting(around, cloud[draw(inside, 128, generator)], tolerance)
    trust = (inward.flatten() / (1.5 * edge)).clamp(0.2, 1.0)
    if support is not None:
        # What a loose mask takes from the table would otherwise pull the object down.
        off_table = inside & (heights(support, cloud) > tolerance)
        inside = off_table if off_table.sum() > 0.4 * inside.sum() else inside
    drawn = draw(inside * trust.sqrt(), POINTS, generator)

    # The depth of the nearest part of the object tells what is in front of it.
    core = (inside & (trust >= trust[inside].median())).view_as(mask)
    row, column = _distances(~core)[1]
    hides = ~mask & (depth > 0) & (depth < depth[row, column] + 2 * tolerance)
    if support is not None:
        hides &= heights(support, cloud).view_as(mask) > tolerance
    possible = F.pad(mask | hides, (1, 1, 1, 1), value=True)
    steps = _distances(~possible)[1].flip(0) - pixel_grid(
        possible.shape[0], possible.shape[1], device
    ).T.view(2, *possible.shape)
    free_until = F.pad(_free_until(depth, mask, outward > edge), (1, 1, 1, 1))

    border = torch.ones_like(mask)
    border[1:-1, 1:-1] = False
    ring = (outward > edge) & (outward < edge + 2) & (depth > 0) | mask & border
    covering = (ring & (hides | border)).flatten()
    away = F.normalize(grid[covering] - grid[inside].mean(0), dim=1).sum(0)
    return Evidence(
        observation=seen,
        blur=max(colour.BLUR * diameter / pixel, 0.5),
        surely_on=(inside * trust**2).view_as(mask),
        shift=K.new_zeros(2),
        points=cloud[drawn],
        trust=trust[drawn],
        K=K,
        pixels=torch.stack([free_until, F.pad(outward, (1, 1, 1, 1)), *steps], -1),
        edge=edge,
        support=support,
        area=float(mask.sum()) * pixel**2,
        measurements=float(inside.sum()) * seen.stride**2 / PIXELS_PER_MEASUREMENT,
        roughness=roughness,
        covered_towards=F.normalize(away, dim=0),
    )


def _distances(region: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels from each pixel to the nearest one outside `region`, and its (row, column)."""
    lengths, places = ndimage.distance_transform_edt(region.cpu().numpy(), return_indices=True)
    return torch.tensor(lengths.astype(np.float32), device=region.device), torch.tensor(
        places, device=region.device
    )


def _roughness(depth: Tensor, step: int) -> float:
    """The median by which a depth is off the line between those `step` pixels to either side."""
    left, middle, right = depth[:, : -2 * step], depth[:, step:-step], depth[:, 2 * step :]
    bends = (middle - (left + right) / 2).abs()[left * middle * right > 0]
    return float(bends.median()) if len(bends) else 0.0


def _free_until(depth: Tensor, mask: Tensor, apart: Tensor) -> Tensor:
    """Each pixel's depth, or its neighbours' where that is nearer; 0 where nothing is known."""
    nearness = torch.where(depth > 0, 1 / depth, 0.0)
    nearness = widened(nearness, 1)
    # A hole well away from the mask most likely shows what lies around it.
    wide = widened(nearness, 3)
    nearness = torch.where((nearness == 0) & apart, wide, nearness)
    return torch.where((nearness > 0) & ~(mask & (depth == 0)), 1 / nearness, 0.0)
