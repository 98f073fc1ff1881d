"""The colours that an object and its surroundings have shown, as this camera sees them."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry.colour import tones

BINS = 12
DARK = 0.15
"""Added to the brightness, so that the noise of a dark pixel is no hue."""
RARE = 2e-4
"""The share of an unknown scene that any colour may have."""


@dataclass(frozen=True)
class Palette:
    """Histograms over brightness and hue, each summing to 1."""

    own: Tensor
    around: Tensor

    @staticmethod
    def of(shades: Tensor, mask: Tensor) -> Palette:
        """From the `shades` of an image, and the object's mask in it."""
        counts = torch.bincount((shades + BINS**3 * ~mask).flatten(), minlength=2 * BINS**3)
        counts = counts.view(2, BINS, BINS, BINS).float()
        for axis in (1, 2, 3):
            padded = F.pad(counts.transpose(axis, 3), (1, 1))
            counts = counts.transpose(axis, 3) + 0.15 * (padded[..., 2:] + padded[..., :-2])
            counts = counts.transpose(axis, 3)
        return Palette(*F.normalize(counts.reshape(2, -1), 1, 1))

    def blended(self, newer: Palette, share: float) -> Palette:
        """The object's colours change slowly, and what surrounds it may change at once."""
        return Palette(self.own.lerp(newer.own, share), self.around.lerp(newer.around, 0.5))

    def chances(self, shades: Tensor) -> Tensor:
        """That each pixel is the object's, from its colour alone."""
        return (self.own / (self.own + self.around + RARE))[shades]

    def foreign(self, shades: Tensor, others: Tensor, size: int) -> Tensor:
        """The pixels whose colour is far commoner on `others` than on the object of `size`."""
        counts = torch.bincount(shades[others], minlength=BINS**3)
        return (counts > 3 + 8 * size * self.own)[shades]

    def likeness(self, other: Palette) -> float:
        """Between the objects' colours: 1 if they are the same, 0 if none is shared."""
        return float((self.own * other.own).sqrt().sum())


def shades_of(colour: Tensor) -> Tensor:
    """(...) the bin of each colour (..., 3). Hue is relative to brightness, so shadows keep it."""
    brightness, red, yellow = tones(colour).unbind(-1)
    scale = 0.75 * BINS / (brightness + DARK)
    bins = [brightness.sqrt() * BINS, red * scale + (BINS + 1) / 2, yellow * scale + (BINS + 1) / 2]
    first, second, third = (values.clamp(0, BINS - 1).long() for values in bins)
    return (first * BINS + second) * BINS + third
