"""An undistorted, thinned part of a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.geometry.images import widened
from se3flow_ros.kernels.window import colours, paint, unprojected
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
    shape: tuple[int, int]
    places: np.ndarray | None
    """(H, W, 2) each pixel's column and row in a frame with distortion; -1 past its edge."""

    @staticmethod
    def of(frame: Frame, centre: np.ndarray, half: float, stride: int) -> Window:
        """`half` pixels to each side of the pixel `centre`, as far as the frame goes."""
        size, places, spans = frame.depth.shape[::-1], None, []
        for middle, length in zip(centre.tolist(), size, strict=True):
            low = int(min(max(middle - half, 0), length - 1))
            spans.append(range(low, int(min(max(middle + half + 1, low + 1), length)), stride))
        columns, rows = spans
        if any(frame.intrinsics.distortion):
            places = frame.intrinsics.distort(np.stack(np.meshgrid(columns, rows), -1))
            places = np.rint(places).astype(np.int32)
            places[((places < 0) | (places >= size)).any(-1)] = -1
        crop = np.array([[1, 0, -columns[0]], [0, 1, -rows[0]], [0, 0, stride]])
        K = torch.from_numpy((crop @ frame.intrinsics.K / stride).astype(np.float32))
        corner = np.array([columns[0], rows[0]])
        return Window(frame, stride, K, corner, (len(rows), len(columns)), places)

    @lazy
    def colour(self) -> Tensor:
        """(H, W, 3) in [0, 1]."""
        return colours(self._pick(self.frame.colour))

    @property
    def depth(self) -> Tensor:
        """(H, W) metres; 0 where unknown."""
        return self._measured[0]

    @property
    def cloud(self) -> Tensor:
        """(H * W, 3) in the optical frame."""
        return self._measured[1]

    @lazy
    def _measured(self) -> tuple[Tensor, Tensor]:
        return unprojected(self._pick(self.frame.depth).astype(np.float32, copy=False), self.K)

    def steps(self, width: int = 1) -> Tensor:
        """(H, W) the far side of each step in depth, so many pixels wide."""
        depth = self.depth
        nearness = torch.where(depth > 0, 1 / depth, 0.0)
        nearest = 1 / widened(nearness, width)
        return depth - nearest > 0.004 * depth**2 + 5 * width * depth / self.K[0, 0]

    def read(self, image: np.ndarray) -> Tensor:
        """Its part (H, W) of a one-channel image of the frame's size."""
        return torch.from_numpy(self._pick(image).copy())

    def masked(self, mask: Tensor) -> MaskedImages:
        """With `mask` (H, W), as a batch of one."""
        return MaskedImages(self.colour[None], self.depth[None], mask[None], self.K[None])

    def enlarged(self, mask: Tensor) -> np.ndarray:
        """`mask` (H, W) at the frame's size."""
        whole = np.zeros(self.frame.depth.shape, np.uint8)
        self.paint(mask, whole, 1)
        return whole.view(bool)

    def paint(self, mask: Tensor, image: np.ndarray, value: int) -> None:
        """Write `value` on the frame's pixels that `mask` (H, W) stands for, where `image` is 0."""
        places = np.empty((0, 2), np.int32) if self.places is None else self.places.reshape(-1, 2)
        paint(image, mask, *self.corner.tolist(), self.stride, places, value)

    def _pick(self, image: np.ndarray) -> np.ndarray:
        if self.places is not None:
            picked = image[self.places[..., 1], self.places[..., 0]]
            picked[self.places[..., 0] < 0] = 0
            return np.asarray(picked)
        (left, top), (height, width) = self.corner, self.shape
        return image[top :: self.stride, left :: self.stride][:height, :width]
