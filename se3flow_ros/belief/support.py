"""The plane that an object stands on or in front of, where the view shows one."""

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
    tolerances = around.new_full((len(around),), tolerance)
    plane, share, clear = dominant_plane(around.T, tolerances, TRIES, on_object.T)
    return plane if share > LEAST_SHARE and clear else NO_SUPPORT


def heights(plane: Tensor, points: Tensor) -> Tensor:
    """(N,) metres from a plane (4,) to points (N, 3)."""
    return torch.addmv(plane[3], points, plane[:3])
