"""An undistorted, thinned part of a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.geometry.camera import pixel_grid, rays
from se3flow_ros.geometry.images import widened
from se3flow_ros.lazy import lazy
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.frame import Frame


@dataclass(frozen=True)
class Window:
    """Each of its pixels is one of the frame's, and stands for `stride` by `stride` of them."""

    frame: Frame
    stride: int
    K: Tensor
    corner: np.ndarray
    """(2,) its first pixel, in the undistorted frame."""
    places: np.ndarray
    """(H, W, 2) each pixel's column and row in the frame."""
    inside: np.ndarray
    """(H, W) false where undistortion reaches past the frame."""

    @staticmethod
    def of(
        frame: Frame, centre: np.ndarray, half: float, stride: int, device: torch.device
    ) -> Window:
        """`half` pixels to each side of the pixel `centre`, as far as the frame goes."""
        size = np.array(frame.depth.shape[::-1])
        low = np.clip(centre - half, 0, size - 1).astype(int)
        high = np.clip(centre + half + 1, low + 1, size).astype(int)
        places = np.stack(np.meshgrid(*map(np.arange, low, high, (stride, stride))), -1)
        inside = np.ones(places.shape[:2], bool)
        if any(frame.intrinsics.distortion):
            places = np.rint(frame.intrinsics.distort(places)).astype(int)
            inside = ((places >= 0) & (places < size)).all(-1)
            places *= inside[..., None]
        K = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, stride]]) @ frame.intrinsics.K
        scaled = torch.tensor(K / stride, dtype=torch.float32, device=device)
        return Window(frame, stride, scaled, low, places, inside)

    @lazy
    def colour(self) -> Tensor:
        """(H, W, 3) in [0, 1]."""
        return self._tensor(self._pick(self.frame.colour)) / 255

    @lazy
    def depth(self) -> Tensor:
        """(H, W) metres; 0 where unknown."""
        return self.read(self.frame.depth).float().nan_to_num(posinf=0.0).clamp(min=0)

    @lazy
    def cloud(self) -> Tensor:
        """(H * W, 3) in the optical frame."""
        height, width = self.inside.shape
        return rays(pixel_grid(height, width, self.K.device), self.K) * self.depth.view(-1, 1)

    def steps(self, width: int = 1) -> Tensor:
        """(H, W) the far side of each step in depth, so many pixels wide."""
        depth = self.depth
        nearness = torch.where(depth > 0, 1 / depth, 0.0)
        nearest = 1 / widened(nearness, width)
        return depth - nearest > 0.004 * depth**2 + 5 * width * depth / self.K[0, 0]

    def read(self, image: np.ndarray) -> Tensor:
        """Its part (H, W) of a one-channel image of the frame's size."""
        return self._tensor(self._pick(image) * self.inside)

    def masked(self, mask: Tensor) -> MaskedImages:
        """With `mask` (H, W), as a batch of one."""
        return MaskedImages(self.colour[None], self.depth[None], mask[None], self.K[None])

    def spread(self, mask: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of the frame's pixels that `mask` (H, W) stands for."""
        columns, rows = self.places[mask.cpu().numpy() & self.inside].T
        block, (height, width) = np.arange(self.stride) - self.stride // 2, self.frame.depth.shape
        rows, columns = np.broadcast_arrays(
            (rows + block[:, None, None]).clip(0, height - 1),
            (columns + block[:, None]).clip(0, width - 1),
        )
        return rows.ravel(), columns.ravel()

    def enlarged(self, mask: Tensor) -> np.ndarray:
        """`mask` (H, W) at the frame's size."""
        whole = np.zeros(self.frame.depth.shape, bool)
        whole[self.spread(mask)] = True
        return whole

    def _pick(self, image: np.ndarray) -> np.ndarray:
        if any(self.frame.intrinsics.distortion):
            return np.asarray(image[self.places[..., 1], self.places[..., 0]])
        (left, top), (right, bottom) = self.places[0, 0], self.places[-1, -1]
        return image[top : bottom + 1 : self.stride, left : right + 1 : self.stride]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.copy()).to(self.K.device)
