"""Colour in terms that separate an object's paint from the light on it."""

import torch
from torch import Tensor

BLUR = 0.015
"""Colours are compared after a blur of this many diameters, which a good pose is well within."""
MIXING = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [0.5, -0.5, 0.0], [0.25, 0.25, -0.5]])


def tones(rgb: Tensor) -> Tensor:
    """Brightness, red-green and yellow-blue (..., 3) of colours in [0, 1].

    Shading scales all three. A highlight, in the image or baked into a scan, adds to the first.
    """
    return rgb @ MIXING.to(rgb).T
