"""A whole frame at low resolution, split into tables and what stands on them."""

import math
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry.clouds import draw, farthest_points
from se3flow_ros.geometry.images import widened
from se3flow_ros.kernels.support import dominant_plane
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.window import Window
from se3flow_ros.tracking.palette import Palette, shades_of

COLUMNS = 440
FEWEST_PIXELS = 25
MOST_PARTS = 64
TABLE_LENGTH = 0.45
"""Metres that a plane must span to be no face of an object."""
CREASE = 0.35
"""The depth of a hollow, over half its width, at which two things meet."""


class Overview:
    """The work that all objects share. Images are (H, W) of `window`."""

    def __init__(self, frame: Frame, claimed: np.ndarray) -> None:
        size = np.array(frame.depth.shape[::-1])
        self.window = Window.of(frame, size / 2, size.max(), math.ceil(size.max() / COLUMNS))
        self.open = (self.window.depth > 0) & ~self.window.read(claimed)
        """Pixels with a depth that no object has claimed."""
        self._generator = torch.Generator().manual_seed(0)

    @cached_property
    def standing(self) -> Tensor:
        """Open pixels that are on no table, floor or wall, or that have another colour than it."""
        rest = self.open.clone()
        cloud, depth = self.window.cloud, self.window.depth
        tolerance = (0.003 + 0.004 * depth**2).flatten()
        least, flat = 0.08 * int(self.open.sum()), torch.zeros_like(rest)
        for _ in range(3):
            if rest.sum() < max(least, FEWEST_PIXELS):
                break
            drawn = draw(rest, 1500, self._generator)
            plane, _, _ = dominant_plane(cloud[drawn].T, tolerance[drawn], 200, cloud[:0].T)
            on = ((cloud @ plane[:3] + plane[3]).abs() < 1.5 * tolerance).view_as(rest) & rest
            rest &= ~on
            # The tops of a few boxes may lie in one plane too, but not in one piece.
            pieces = ndimage.label(ndimage.binary_dilation(on.cpu().numpy()))[0]
            largest = 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
            piece = cloud[(on & torch.tensor(pieces == largest, device=on.device)).flatten()]
            if len(piece) > least / 2 and 3.5 * piece.var(0).sum().sqrt() > TABLE_LENGTH:
                flat |= on
        # Scissors are thinner than the depth's noise.
        usual = Palette.of(self.shades, flat).own[self.shades] > 0.002
        return self.open & ~(flat & usual)

    @cached_property
    def clusters(self) -> Tensor:
        """(N, H, W) what stands, cut at steps in depth, and once more at hollows too."""
        steps, creases = self._edges
        # A hollow cannot be seen next to an outline, so it is widened to reach that far.
        cuts = steps, steps | creases, steps | widened(creases & self.standing, 2)
        return torch.cat([self._parts(self.standing, cut) for cut in cuts])

    def coloured(self, palette: Palette) -> Tensor:
        """(N, H, W) connected regions in an object's colours."""
        scene = Palette(palette.own, Palette.of(self.shades, self.open).own)
        chances = F.avg_pool2d(scene.chances[self.shades][None], 3, 1, 1)[0]
        # A label that was out of sight before must not cut the object in two.
        closed = ~widened(~widened(self.standing & (chances > 0.5), 4), 4)
        return self._parts(self.standing & closed, self._edges[0])

    def seeds(self, count: int) -> np.ndarray:
        """Up to (count, 2) pixels (u, v), spread over what stands and away from its edges."""
        steps, creases = self._edges
        inner = ndimage.binary_erosion((self.standing & ~steps & ~creases).cpu().numpy())
        pixels = torch.tensor(np.argwhere(inner)[:, ::-1].copy())
        if not len(pixels):
            return np.zeros((0, 2))
        pixels = pixels[:: math.ceil(len(pixels) / 4000)].float()
        # Centres of even patches, which unlike the farthest points do not hug the edges.
        centres = pixels[farthest_points(pixels[None], count)[0].unique()]
        for _ in range(3):
            owners = F.one_hot(torch.cdist(pixels, centres).argmin(1), len(centres)).float()
            centres = owners.T @ pixels / owners.sum(0)[:, None].clamp(min=1)
        return pixels[torch.cdist(centres, pixels).argmin(1).unique()].numpy()

    @cached_property
    def shades(self) -> Tensor:
        """See `palette.shades_of`."""
        return shades_of(self.window.colour)

    @cached_property
    def _edges(self) -> tuple[Tensor, Tensor]:
        """The far side of each step in depth, and the floor of each hollow."""
        depth = self.window.depth
        known, pixel = (depth > 0).float(), depth / self.window.K[0, 0]
        steps = self.window.steps()
        sums = F.avg_pool2d(torch.stack([depth, known]), 5, 1, 2)
        smooth = sums[0] / sums[1]
        smooth = torch.where((smooth - depth).abs() < 0.004 * depth**2 + 2 * pixel, smooth, depth)
        cloud = self.window.cloud.view(*depth.shape, 3) * (smooth / depth)[..., None]
        creases = torch.zeros_like(steps)
        for axis in (0, 1):
            before, after = cloud.roll(5, axis) - cloud, cloud.roll(-5, axis) - cloud
            inward = F.normalize(before, dim=-1) + F.normalize(after, dim=-1)
            creases |= (inward.norm(dim=-1) > 2 * CREASE) & ((inward * cloud).sum(-1) < 0)
        return steps, creases

    def _parts(self, region: Tensor, cut: Tensor) -> Tensor:
        # Holes in the depth part nothing.
        holes = (self.window.depth == 0) & (F.avg_pool2d(region[None].float(), 5, 1, 2)[0] > 0.5)
        region = region | holes
        inner = ndimage.binary_opening((region & ~cut).cpu().numpy(), np.ones((2, 2)))
        labels, count = ndimage.label(inner)
        if count:
            # The pixels that were cut go back to the nearest part.
            gaps, places = ndimage.distance_transform_edt(~inner, return_indices=True)
            labels = labels[tuple(places)] * (gaps <= 5) * region.cpu().numpy()
        sizes = np.bincount(labels.ravel(), minlength=count + 1)[1:]
        largest = np.argsort(-sizes)[: min(MOST_PARTS, (sizes >= FEWEST_PIXELS).sum())] + 1
        return torch.tensor(labels == largest[:, None, None], device=region.device)
