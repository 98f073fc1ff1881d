"""The part of a frame that bears on one object."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.errors import NotFound
from se3flow_ros.geometry.camera import rays
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.frame import Frame

FEWEST_PIXELS = 30
PIXELS_PER_DIAMETER = 72
"""Finer frames are thinned to between this and twice this, so large frames cost no more."""


@dataclass(frozen=True)
class Observation:
    """An undistorted window that holds the object in any pose that fits its mask."""

    images: MaskedImages
    """A batch of one."""
    centre: Tensor
    """(3,) a point in the middle of what the mask shows, in the optical frame."""
    stride: int
    """Pixels of the camera's image for each of the window's."""


def observe(frame: Frame, mask: np.ndarray, diameter: float, device: torch.device) -> Observation:
    """Cut out an object of this diameter, or raise `NotFound` if the mask cannot hold it."""
    frame.check_size("mask", mask.shape)
    rows, columns = np.nonzero(mask)
    if not len(rows):
        raise NotFound("The mask is empty.")
    depths = frame.depth[rows, columns]
    known = np.isfinite(depths) & (depths > 0)
    if known.sum() < FEWEST_PIXELS:
        raise NotFound(f"Only {known.sum()} of the mask's {len(rows)} pixels have a depth.")
    K = frame.intrinsics.K
    pixels, distance = np.column_stack([columns, rows])[known], float(np.median(depths[known]))
    centre = np.median(pixels, axis=0)
    across = 2 * np.quantile(np.hypot(*((pixels - centre) / np.diag(K)[:2]).T), 0.8) * distance
    if not 0.09 * diameter < across < 1.6 * diameter:
        raise NotFound(
            f"The masked region is about {across:.3g} m across at {distance:.3g} m, but the "
            f"object's diameter is {diameter:.3g} m. Check the depth scale, and the mask."
        )

    apparent = min(diameter / distance * max(K[0, 0], K[1, 1]), max(mask.shape))
    stride = max(1, int(apparent / PIXELS_PER_DIAMETER))
    low = np.maximum(centre - apparent, 0).astype(int)
    high = np.minimum(centre + apparent + 1, mask.shape[::-1]).astype(int)
    ideal = np.stack(np.meshgrid(*map(np.arange, low, high, (stride, stride))), -1)
    source = np.rint(frame.intrinsics.distort(ideal)).astype(int)
    inside = ((source >= 0) & (source < mask.shape[::-1])).all(-1)
    u, v = np.moveaxis(source * inside[..., None], -1, 0)
    window_K = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, stride]]) @ K / stride

    def tensor(array: np.ndarray) -> Tensor:
        return torch.tensor(array[None], dtype=torch.float32, device=device)

    depth = np.nan_to_num(frame.depth[v, u], posinf=0.0).clip(min=0) * inside
    shown = (mask[v, u] > 0) & inside
    if not (shown & (depth > 0)).any():
        raise NotFound("The mask's pixels with a depth are too few and scattered.")
    images = MaskedImages(
        tensor(frame.colour[v, u]) / 255, tensor(depth), tensor(shown).bool(), tensor(window_K)
    )
    known = images.mask[0] & (images.depth[0] > 0)
    points = rays(known.nonzero().flip(1).float(), images.K[0]) * images.depth[0][known][:, None]
    middle = (points - points.median(0).values).norm(dim=1).argmin()
    return Observation(images, points[middle], stride)
