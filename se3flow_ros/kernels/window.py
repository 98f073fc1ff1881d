"""Pixels on their way from a frame into a window, and back."""

import numpy as np

from se3flow_ros.kernels.jit import B2, F2, I2, ONE, Y2, ZERO, AnyF2, AnyY3, inline, kernel, single
from se3flow_ros.kernels.vectors import adjugate, dot, put_row, row, times, turned_back


@kernel
def colours(image: AnyY3) -> np.ndarray:
    """(H, W, 3) in [0, 1]."""
    result = np.empty(image.shape, single)
    for v in range(image.shape[0]):
        for u in range(image.shape[1]):
            for channel in range(3):
                result[v, u, channel] = single(image[v, u, channel]) / single(255)
    return result


@kernel
def unprojected(image: AnyF2, K: F2) -> tuple[np.ndarray, np.ndarray]:
    """Depths (H, W) that are 0 where unknown, and the point (H * W, 3) behind each pixel."""
    (height, width), cofactors = image.shape, adjugate((row(K, 0), row(K, 1), row(K, 2)))
    depth, cloud = np.empty((height, width), single), np.empty((height * width, 3), single)
    scale = ONE / dot(cofactors[0], row(K, 0))
    for v in range(height):
        line = cloud[v * width :]
        for u in range(width):
            depth[v, u] = own = image[v, u] if ZERO < image[v, u] < np.inf else ZERO
            put_row(
                line, u, times(turned_back(cofactors, (single(u), single(v), ONE)), own * scale)
            )
    return depth, cloud


@kernel
def paint(image: Y2, mask: B2, left: int, top: int, stride: int, places: I2, value: int) -> None:
    """See `Window.paint`. Unless `places` (H * W, 2) is empty, it says where each pixel lies."""
    for v in range(mask.shape[0]):
        for u in range(mask.shape[1]):
            index = v * mask.shape[1] + u
            if mask[v, u] and not len(places):
                _square(image, left + stride * u, top + stride * v, stride, value)
            elif mask[v, u] and places[index, 0] >= 0:
                _square(image, places[index, 0], places[index, 1], stride, value)


@inline
def _square(image: Y2, column: int, line: int, side: int, value: int) -> None:
    left, top = column - side // 2, line - side // 2
    for v in range(max(top, 0), min(top + side, image.shape[0])):
        for u in range(max(left, 0), min(left + side, image.shape[1])):
            image[v, u] = image[v, u] or value
