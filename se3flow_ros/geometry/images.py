"""Neighbourhoods in images."""

from torch import Tensor

from se3flow_ros.kernels import images


def widened(image: Tensor, pixels: int) -> Tensor:
    """(H, W) the greatest value within so many pixels, of a mask or of numbers from 0 up."""
    return images.widened(image.float(), pixels).to(image.dtype)
