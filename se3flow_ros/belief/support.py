"""The plane that an object stands on or in front of, where the view shows one."""

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.kernels.support import dominant_plane

TRIES = 96
LEAST_SHARE = 0.3
NO_SUPPORT = torch.tensor([0.0, 0.0, 0.0, 1e3])
"""A plane that everything is far above."""


def find_support(around: Tensor, on_object: Tensor, tolerance: float) -> Tensor:
    """(4,) a plane whose normal faces the camera, from nearby points (N, 3) in random order.

    A neighbour's flat side is no support: the scene would go on behind it, or the object would.
    """
    if len(around) < 3 * TRIES:
        return NO_SUPPORT
    columns, own = (points.numpy().T.copy() for points in (around, on_object))
    tolerances = np.full(len(around), tolerance, np.float32)
    plane, share, clear = dominant_plane(columns, tolerances, TRIES, own)
    return plane if share > LEAST_SHARE and clear else NO_SUPPORT
