"""The pinhole camera. Pixel centres lie at whole coordinates, as in ROS and OpenCV."""

import torch
from torch import Tensor
from torch.nn import functional as F


def project(points: Tensor, K: Tensor) -> Tensor:
    """Pixels (..., N, 2) of optical-frame points (..., N, 3), with intrinsics (..., 3, 3)."""
    scaled = points @ K.mT
    return scaled[..., :2] / scaled[..., 2:].clamp(min=1e-6)


def rays(pixels: Tensor, K: Tensor) -> Tensor:
    """The points (..., N, 3) at depth 1 behind pixels (..., N, 2)."""
    # The inverse by its cofactors; `linalg.inv` would wait for a GPU.
    cofactors = torch.linalg.cross(K.roll(-1, -2), K.roll(1, -2))
    return F.pad(pixels, (0, 1), value=1.0) @ (cofactors / cofactors[..., 2:, 2:])


def sampling_grid(pixels: Tensor, height: int, width: int) -> Tensor:
    """Pixels (..., 2) as `grid_sample` takes them."""
    u, v = (2 * pixels + 1).unbind(-1)
    return torch.stack([u / width, v / height], -1) - 1


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """The (height * width, 2) coordinates (u, v) of every pixel, row by row."""
    grid = torch.empty(height, width, 2, device=device)
    grid[..., 0] = torch.arange(width, device=device)
    grid[..., 1] = torch.arange(height, device=device)[:, None]
    return grid.view(-1, 2)


def framing(distance: Tensor, span: Tensor | float, size: int) -> Tensor:
    """Intrinsics (..., 3, 3) of square images that are `span` metres wide at `distance`."""
    K = distance.new_zeros(*distance.shape, 3, 3)
    K[..., 0, 0] = K[..., 1, 1] = size * distance / span
    K[..., :2, 2], K[..., 2, 2] = (size - 1) / 2, 1.0
    return K
