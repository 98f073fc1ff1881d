"""One RGB-D frame, and the interface of anything that gives them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.pixels import object_mask

MOST_PIXELS = 36_000_000
"""An 8K image has 33 million."""


def check_pixels(height: int, width: int) -> None:
    """Refuse an image that is too large."""
    if height * width > MOST_PIXELS:
        raise Se3FlowError(
            f"The image is {width}x{height}, and up to {MOST_PIXELS // 10**6} megapixels are "
            "taken. Scale it down, and its camera matrix with it."
        )


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera."""

    K: np.ndarray
    """(3, 3) in pixels."""
    size: tuple[int, int] | None = None
    """(height, width), where the source states it."""
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or the first of them."""

    def __post_init__(self) -> None:
        K = self.K
        if K.shape != (3, 3) or not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
            raise Se3FlowError(
                f"The camera matrix {K.tolist()} needs positive focal lengths. Is the camera "
                "calibrated?"
            )
        if not np.isfinite(self.distortion).all():
            raise Se3FlowError("The lens's distortion coefficients must be finite.")
        if not np.allclose(K[2], [0, 0, 1]):
            raise Se3FlowError(
                f"The camera matrix's last row is {K[2].tolist()}, not [0, 0, 1]. "
                "Write it row by row."
            )

    @staticmethod
    def of(
        matrix: ArrayLike, size: tuple[int, int] | None, lens: str, distortion: Iterable[float]
    ) -> Intrinsics:
        """From the fields of a ROS calibration: nine numbers row by row, and a lens model."""
        coefficients = tuple(map(float, distortion))
        known = lens in ("", "plumb_bob", "rational_polynomial") and not any(coefficients[8:])
        if any(coefficients) and not known:
            raise Se3FlowError(f"The lens model '{lens}' is not supported. Rectify the images.")
        return Intrinsics(np.array(matrix, dtype=float).reshape(3, 3), size, coefficients[:8])

    def check_image(self, shape: tuple[int, ...]) -> None:
        """Refuse an image of a (height, width) that this calibration is not for."""
        if self.size is not None:
            _check_size("camera calibration", self.size, shape)
        (height, width), (cx, cy) = shape, self.K[:2, 2]
        if not (0.25 * width < cx < 0.75 * width and 0.25 * height < cy < 0.75 * height):
            raise Se3FlowError(
                f"The camera's principal point suggests images of about {2 * cx:.0f}x{2 * cy:.0f}, "
                f"but the colour image is {width}x{height}. Use the calibration for this size."
            )

    def distort(self, pixels: np.ndarray) -> np.ndarray:
        """Where the lens puts what an ideal pinhole would show at `pixels` (..., 2)."""
        if not any(self.distortion):
            return pixels
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.distortion, *[0.0] * 8)[:8]
        focal, centre = np.diag(self.K)[:2], self.K[:2, 2]
        xy = (pixels - centre) / focal
        r2 = np.square(xy).sum(-1, keepdims=True)
        radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        tangential = np.array([p2, p1])
        return centre + focal * (xy * (radial + 2 * (xy @ tangential)[..., None]) + r2 * tangential)


@dataclass(frozen=True)
class Frame:
    """Colour with the depth that is registered to it."""

    colour: np.ndarray
    """(H, W, 3) uint8 RGB."""
    depth: np.ndarray
    """(H, W) metres along the optical axis. Zero, NaN and infinities mean unknown."""
    intrinsics: Intrinsics

    def __post_init__(self) -> None:
        if self.colour.dtype != np.uint8 or self.colour.shape[2:] != (3,):
            raise Se3FlowError(
                f"Colour must be (H, W, 3) uint8 RGB, not {self.colour.shape} {self.colour.dtype}."
            )
        if self.depth.dtype.kind != "f":
            raise Se3FlowError(f"Depth must be floats in metres, not {self.depth.dtype}.")
        check_pixels(*self.colour.shape[:2])
        self.check_size("depth image", self.depth.shape)
        self.intrinsics.check_image(self.colour.shape[:2])

    def region(self, mask: np.ndarray) -> np.ndarray:
        """(H, W) bool, from a mask of this frame in any form."""
        region = object_mask(np.asarray(mask))
        self.check_size("mask", region.shape)
        return region

    def check_size(self, what: str, shape: tuple[int, ...]) -> None:
        """Refuse something that should match the colour image pixel for pixel and does not."""
        _check_size(what, shape, self.colour.shape[:2])


def _check_size(what: str, shape: tuple[int, ...], colour: tuple[int, ...]) -> None:
    if tuple(shape) != colour:
        sizes = ["x".join(map(str, size[::-1])) for size in (shape, colour)]
        raise Se3FlowError(
            f"The {what} is {sizes[0]} but the colour image is {sizes[1]}. "
            "They must be registered to each other and of one size."
        )


class Camera(Protocol):
    """A source of frames, simulated or real."""

    def grab(self) -> Frame:
        """The newest frame."""
        ...
