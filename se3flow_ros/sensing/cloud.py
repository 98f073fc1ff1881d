"""The object's points and image crop, cut from a batch of masked RGB-D images."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry.camera import pixel_grid, rays, sampling_grid
from se3flow_ros.geometry.clouds import take


@dataclass(frozen=True)
class MaskedImages:
    """A batch of registered images with the object's mask."""

    colour: Tensor
    """(B, H, W, 3) in [0, 1]."""
    depth: Tensor
    """(B, H, W) metres; 0 where unknown."""
    mask: Tensor
    """(B, H, W) bool."""
    K: Tensor
    """(B, 3, 3)."""

    def to(self, device: torch.device) -> "MaskedImages":
        """The same on a device."""
        return MaskedImages(
            *(one.to(device) for one in (self.colour, self.depth, self.mask, self.K))
        )

    def padded(self, height: int, width: int) -> "MaskedImages":
        """Grown to this size, with nothing to the right and below."""
        margins = 0, width - self.mask.shape[2], 0, height - self.mask.shape[1]
        colour = F.pad(self.colour, (0, 0, *margins))
        return MaskedImages(colour, F.pad(self.depth, margins), F.pad(self.mask, margins), self.K)

    def sample_rays(self, count: int, generator: torch.Generator) -> Tensor:
        """(B, count, 3) points at depth 1, behind random pixels of the mask."""
        return self._draw(self.mask, count, generator)[1]

    def sample_cloud(
        self, count: int, diameter: float | Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Points (B, count, 3) in the optical frame, and their colours.

        Points that are too far from the rest to lie on one object of this diameter, or of these
        (B, 1), are background that the mask spilled onto, and are left out.
        """
        drawn, sights = self._draw(self.mask & (self.depth > 0), 2 * count, generator)
        points = sights * take(self.depth.flatten(1), drawn)[..., None]
        reach = (points - points.median(1, keepdim=True).values).norm(dim=-1)
        kept = (reach > 0.85 * diameter).byte().argsort(dim=1, stable=True)[:, :count]
        return take(points, kept), take(self.colour.flatten(1, 2), take(drawn, kept))

    def apparent_size(self, generator: torch.Generator) -> Tensor:
        """(B,) a rough diameter in metres, from the mask's width and its distance."""
        distance = self.sample_cloud(128, torch.inf, generator)[0][..., 2].median(1).values
        sights = F.normalize(self.sample_rays(512, generator), dim=-1)
        angles = (sights - sights.mean(1, keepdim=True)).norm(dim=-1)
        return 3.5 * distance * angles.mean(1) / sights[..., 2].mean(1)

    def _draw(self, among: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        chances, width = among.flatten(1).float(), among.shape[2]
        drawn = torch.multinomial(chances, count, replacement=True, generator=generator)
        return drawn, rays(torch.stack([drawn % width, drawn // width], -1).float(), self.K)

    def crop(self, size: int, patch: int) -> tuple[Tensor, Tensor, Tensor]:
        """Square crops around each mask, with the background greyed.

        Returns the crops (B, 3, size, size), and for each of their P patches the ray through
        its centre (B, P, 3) and whether it shows the object (B, P).
        """
        _, height, width = self.mask.shape
        spans = []
        for covered in (self.mask.any(1), self.mask.any(2)):
            first = covered.byte().argmax(1)
            spans.append((first, covered.shape[1] - 1 - covered.flip(1).byte().argmax(1)))
        low, high = (torch.stack(ends, -1)[:, None] for ends in zip(*spans, strict=True))
        side = 1.1 * (high - low + 1).amax(-1, keepdim=True)

        def lattice(cells: int) -> Tensor:
            share = (pixel_grid(cells, cells, self.mask.device) + 0.5) / cells - 0.5
            return (low + high) / 2 + side * share

        # Sampling at twice the size and averaging keeps large objects from aliasing.
        fine = 2 * size if max(height, width) > 2 * size else size
        grid = sampling_grid(lattice(fine), height, width)
        layers = torch.cat([self.colour - 0.5, torch.ones_like(self.depth)[..., None]], -1)
        layers = (layers * self.mask[..., None]).permute(0, 3, 1, 2)
        crops = F.grid_sample(layers, grid.view(-1, fine, fine, 2), align_corners=False)
        crops = F.avg_pool2d(crops, fine // size)
        shown = F.avg_pool2d(crops[:, 3:], patch).flatten(1) > 0.1
        return crops[:, :3] + 0.5, rays(lattice(size // patch), self.K), shown
