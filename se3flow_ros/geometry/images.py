"""Neighbourhoods in images."""

import torch
from torch import Tensor
from torch.nn import functional as F


def widened(image: Tensor, pixels: int) -> Tensor:
    """(H, W) the greatest value within so many pixels, of a mask or of numbers from 0 up."""
    height, width = image.shape
    padded = F.pad(image, (pixels,) * 4)
    rows = padded[:height]
    # On a CPU this is several times as fast as pooling.
    for step in range(1, 2 * pixels + 1):
        rows = torch.maximum(rows, padded[step : step + height])
    result = rows[:, :width]
    for step in range(1, 2 * pixels + 1):
        result = torch.maximum(result, rows[:, step : step + width])
    return result
