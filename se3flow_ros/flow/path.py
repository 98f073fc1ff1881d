"""The rectified path on SO(3) x R^3: a geodesic and a line. Angular velocity is in body axes."""

import torch
from torch import Tensor

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses

PRIOR_SPREAD = 0.25
"""Standard deviation of a starting position about the cloud's centre, in diameters."""


def prior(shape: tuple[int, ...], generator: torch.Generator) -> Poses:
    """Poses at time 0."""
    position = torch.randn(*shape, 3, generator=generator, device=generator.device)
    return Poses(rotations.uniform(shape, generator), PRIOR_SPREAD * position)


def velocity(now: Poses, end: Poses, remaining: Tensor | float) -> tuple[Tensor, Tensor]:
    """The constant angular and linear velocities that reach `end` in the time `remaining`."""
    return rotations.log(now.R.mT @ end.R) / remaining, (end.p - now.p) / remaining


def advance(now: Poses, angular: Tensor, linear: Tensor, duration: Tensor | float) -> Poses:
    """Follow constant velocities."""
    return Poses(now.R @ rotations.exp(angular * duration), now.p + linear * duration)


def between(start: Poses, end: Poses, t: Tensor) -> Poses:
    """The poses at times `t` (..., 1) on the paths from `start` to `end`."""
    return advance(start, *velocity(start, end, 1.0), t)
