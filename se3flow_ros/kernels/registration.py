"""The colour image's contrast along an outline, for each shift between the two."""

import math

import numpy as np

from se3flow_ros.kernels.jit import B2, F3, TWO, ZERO, inline, kernel, single


@kernel
def contrasts(shape: F3, in_view: B2, colour: F3, reach: int) -> tuple[np.ndarray, int]:
    """One sum for each shift up to `reach`, row by row, and the pixels along the outline.

    `shape` (H, W, 1) is 1 on the object.
    """
    (height, width), side = in_view.shape, 2 * reach + 1
    edges = np.empty((2, 3, height + 2 * reach, width + 2 * reach), single)
    known = np.zeros(edges.shape[2:], np.bool_)
    sums, count = np.zeros((side, side), single), 0
    for v in range(height):
        for u in range(width):
            right, down = _gradient(shape, v, u, 0) if in_view[v, u] else (ZERO, ZERO)
            if right == ZERO and down == ZERO:
                continue
            count += 1
            for y in range(v, v + side):
                for x in range(u, u + side):
                    squares = ZERO
                    for c in range(3):
                        if not known[y, x]:
                            at = (
                                min(max(y - reach, 0), height - 1),
                                min(max(x - reach, 0), width - 1),
                            )
                            edges[0, c, y, x], edges[1, c, y, x] = _gradient(
                                colour, at[0], at[1], c
                            )
                        squares += (edges[0, c, y, x] * right + edges[1, c, y, x] * down) ** 2
                    known[y, x] = True
                    # The root keeps a short, strong edge, such as a label's, from outvoting it.
                    sums[y - v, x - u] += math.sqrt(math.sqrt(squares))
    return sums, count


@inline
def _gradient(image: F3, v: int, u: int, c: int) -> tuple[float, float]:
    """Sobel's, along u and v."""
    top, bottom = max(v - 1, 0), min(v + 1, image.shape[0] - 1)
    left, right = max(u - 1, 0), min(u + 1, image.shape[1] - 1)
    falling = image[bottom, right, c] - image[top, left, c]
    rising = image[top, right, c] - image[bottom, left, c]
    across, down = image[v, right, c] - image[v, left, c], image[bottom, u, c] - image[top, u, c]
    return (falling + rising + TWO * across) / single(8), (falling - rising + TWO * down) / single(
        8
    )
