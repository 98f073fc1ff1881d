"""Batches of rigid transforms in torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.frames.poses import make_pose


@dataclass(frozen=True)
class Poses:
    """Rotations `R` (..., 3, 3) and positions `p` (..., 3)."""

    R: Tensor
    p: Tensor

    @staticmethod
    def from_numpy(Ts: np.ndarray, device: torch.device) -> Poses:
        """From (..., 4, 4) matrices."""
        parts = Ts[..., :3, :3], Ts[..., :3, 3]
        return Poses(*(torch.from_numpy(part.astype(np.float32)).to(device) for part in parts))

    def numpy(self) -> np.ndarray:
        """(..., 4, 4) float64 matrices."""
        return make_pose(self.R.cpu().numpy(), self.p.cpu().numpy())

    def to(self, device: torch.device | str) -> Poses:
        """The same on a device."""
        return Poses(self.R.to(device), self.p.to(device))

    def __len__(self) -> int:
        return self.p.shape[0]

    def __getitem__(self, index: Any) -> Poses:
        return Poses(self.R[index], self.p[index])

    def __matmul__(self, other: Poses) -> Poses:
        return Poses(self.R @ other.R, (self.R @ other.p[..., None])[..., 0] + self.p)

    def inverse(self) -> Poses:
        """The opposite transforms."""
        return Poses(self.R.mT, -(self.p[..., None, :] @ self.R)[..., 0, :])

    def apply(self, points: Tensor) -> Tensor:
        """Points (N, 3) or (..., N, 3) through every transform, as (..., N, 3)."""
        return points @ self.R.mT + self.p[..., None, :]

    def flat(self) -> Poses:
        """With one batch axis."""
        return Poses(self.R.reshape(-1, 3, 3), self.p.reshape(-1, 3))

    def join(self, other: Poses) -> Poses:
        """Both batches, one after the other."""
        return Poses(torch.cat([self.R, other.R]), torch.cat([self.p, other.p]))
