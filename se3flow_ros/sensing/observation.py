"""The part of a frame that bears on one object."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.errors import NotFound
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.window import Window

FEWEST_PIXELS = 30
SIZING_PIXELS = 2000
"""Of a mask, which are enough to tell its place and size."""
PIXELS_PER_DIAMETER = 72
"""Finer frames are thinned to between this and twice this, so large frames cost no more."""


@dataclass(frozen=True)
class Observation:
    """An undistorted window that holds the object in any pose that fits its mask."""

    images: MaskedImages
    """A batch of one."""
    cloud: Tensor
    """(H * W, 3) in the optical frame."""
    centre: Tensor
    """(3,) a point in the middle of what the mask shows, in the optical frame."""
    stride: int
    """Pixels of the camera's image for each of the window's."""


def observe(frame: Frame, mask: np.ndarray, diameter: float) -> Observation:
    """Cut out an object of this diameter, or raise `NotFound` if the mask cannot hold it."""
    mask = frame.region(mask)
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    if not len(rows):
        raise NotFound("The mask is empty.")
    depths = frame.depth[rows, columns]
    known = np.isfinite(depths) & (depths > 0)
    if known.sum() < FEWEST_PIXELS:
        raise NotFound(f"Only {known.sum()} of the mask's {len(rows)} pixels have a depth.")
    K = frame.intrinsics.K
    some = np.flatnonzero(known)[:: 1 + known.sum() // SIZING_PIXELS]
    samples = np.stack([columns[some], rows[some], depths[some]])
    *centre, distance = np.partition(samples, len(some) // 2)[:, len(some) // 2].tolist()
    spokes = (samples[0] - centre[0]) / K[0, 0], (samples[1] - centre[1]) / K[1, 1]
    outer = int(0.8 * len(some))
    across = 2 * distance * np.partition(spokes[0] ** 2 + spokes[1] ** 2, outer)[outer] ** 0.5
    if not 0.09 * diameter < across < 1.6 * diameter:
        raise NotFound(
            f"The masked region is about {across:.3g} m across at {distance:.3g} m, but the "
            f"object's diameter is {diameter:.3g} m. Check the depth scale, and the mask."
        )

    apparent = min(diameter / distance * max(K[0, 0], K[1, 1]), max(mask.shape))
    stride = max(1, int(apparent / PIXELS_PER_DIAMETER))
    window = Window.of(frame, np.array(centre), apparent, stride)
    return observe_in(window, window.read(mask) > 0)


def observe_in(window: Window, mask: Tensor) -> Observation:
    """For a `mask` (H, W) of the window's own size."""
    places = np.flatnonzero(mask.numpy() & (window.depth.numpy() > 0))
    if not len(places):
        raise NotFound("The mask's pixels with a depth are too few and scattered.")
    points = window.cloud.numpy().take(places[:: 1 + len(places) // 256], 0)
    middle = np.square(points - np.sort(points, 0)[len(points) // 2]).sum(1).argmin()
    centre = torch.from_numpy(points[middle])
    return Observation(window.masked(mask), window.cloud, centre, window.stride)
