"""The prior that an object near a plane lies on it in a stable way, as most do."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject

TILT = math.radians(2)
HEIGHT = 0.004
"""Standard deviations of a resting object against the measured plane."""
ODDS = 300.0
"""How much likelier a pose is for resting exactly. A leaning or held object needs no more
evidence than that, 6 nats, to be found as it is."""


@dataclass(frozen=True)
class Resting:
    """K poses against their nearest rests."""

    up: Tensor
    """(K, 3) the plane's normal in the object's frame."""
    turn: Tensor
    """(K, 3) the turn that would lay the object down."""
    rise: Tensor
    """(K,) the metres that would bring it onto the plane."""

    @property
    def log_odds(self) -> Tensor:
        """(K,) of resting against not."""
        return (
            math.log(ODDS)
            - ((self.turn / TILT).square().sum(1) + (self.rise / HEIGHT).square()) / 2
        )

    @property
    def log_prior(self) -> Tensor:
        """(K,), 0 far from any rest."""
        return torch.nn.functional.softplus(self.log_odds)

    def equations(self, radius: float) -> Tensor:
        """(K, 7, 7) in nats, in the layout of `alignment.normal_equations`."""
        rows = self.up.new_zeros(len(self.up), 4, 7)
        rows[:, :3, :3] = (
            torch.eye(3, device=rows.device) - self.up[:, None] * self.up[..., None]
        ) / TILT
        rows[:, :3, 6] = self.turn / TILT
        rows[:, 3, 3:6], rows[:, 3, 6] = self.up * radius / HEIGHT, self.rise / HEIGHT
        return rows.mT @ rows


def resting(model: PreparedObject, poses: Poses, plane: Tensor) -> Resting:
    """For a `plane` (4,) in the poses' frame."""
    up = plane[:3] @ poses.R
    rest = model.rests[(up @ model.rests[:, :3].T).argmax(1)]
    return Resting(
        up, torch.linalg.cross(rest[:, :3], up), rest[:, 3] - poses.p @ plane[:3] - plane[3]
    )
