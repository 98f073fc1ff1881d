"""Stereo depth errors, for the simulated camera and for training views."""

import torch
from torch import Tensor
from torch.nn import functional as F


def smooth_noise(like: Tensor, grain: float, generator: torch.Generator) -> Tensor:
    """Noise of unit variance in the shape of `like` (B, H, W), correlated over `grain` pixels."""
    images, height, width = like.shape
    size = (images, 1, int(height / grain) + 2, int(width / grain) + 2)
    coarse = torch.randn(size, generator=generator, device=like.device)
    # Bilinear interpolation leaves two thirds of the standard deviation.
    return 1.5 * F.interpolate(coarse, (height, width), mode="bilinear", align_corners=True)[:, 0]


def stereo_depth(
    depth: Tensor,
    error_at_1m: Tensor | float,
    grain: float,
    holes: float,
    generator: torch.Generator,
) -> Tensor:
    """What a stereo camera measures of true depths (B, H, W); 0 where it measures nothing.

    The error grows with the square of depth: `error_at_1m` is the disparity error over focal
    length times baseline. Pixels at depth edges fly between the two surfaces or drop out, and
    a share `holes` of the image is lost in patches.
    """
    blurred = F.avg_pool2d(depth[:, None], 3, 1, 1, count_include_pad=False)[:, 0]
    edge = (blurred - depth).abs() > 0.01 * depth
    luck = torch.rand(depth.shape, generator=generator, device=depth.device)
    measured = torch.where(edge & (luck < 0.3), blurred, depth)
    measured = measured + measured.square() * error_at_1m * smooth_noise(depth, grain, generator)
    patches = torch.special.ndtr(smooth_noise(depth, grain, generator)) < holes
    return measured.masked_fill(patches | (edge & (luck > 0.7)), 0.0)
