"""The colours that an object and its surroundings have shown, as this camera sees them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from se3flow_ros.geometry.colour import MIXING
from se3flow_ros.kernels import palette
from se3flow_ros.lazy import lazy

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
        return Palette(*palette.histograms(shades, mask))

    def blended(self, newer: Palette, share: float) -> Palette:
        """The object's colours change slowly, and what surrounds it may change at once."""
        return Palette(self.own.lerp(newer.own, share), self.around.lerp(newer.around, 0.5))

    @lazy
    def chances(self) -> Tensor:
        """That a pixel of each shade is the object's, from its colour alone."""
        return self.own / (self.own + self.around + RARE)

    def likeness(self, other: Palette) -> float:
        """Between the objects' colours: 1 if they are the same, 0 if none is shared."""
        return float(np.sqrt(self.own.numpy() * other.own.numpy()).sum())


def shades_of(colour: Tensor) -> Tensor:
    """(H, W) the bin of each colour (H, W, 3)."""
    return palette.shades(colour, MIXING)
