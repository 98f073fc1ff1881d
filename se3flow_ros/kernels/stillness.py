"""How much two images of one place differ."""

import math

from se3flow_ros.kernels.jit import B2, F2, F3, ZERO, inline, kernel, single
from se3flow_ros.kernels.vectors import clamp, dot, minus, plus, row, times

BLOCK = 4
"""Pixels along the blocks over which noise is averaged away."""
COLOUR_NOISE = 0.015


@kernel
def change(
    old_depth: F2, old_colour: F3, depth: F2, colour: F3, mask: B2, noise: float
) -> tuple[float, float]:
    """Of depth and of colour around the mask, in units of a usual camera's noise."""
    exposure = clamp(_mean(old_colour) / max(_mean(colour), single(1e-3)), single(0.7), single(1.4))
    (height, width), depths, colours, blocks = mask.shape, 0.0, 0.0, 0
    compared = jumped = 0
    for top in range(0, height, BLOCK):
        for left in range(0, width, BLOCK):
            touched, count = False, 0
            for v in range(top, min(top + BLOCK, height)):
                for u in range(left, min(left + BLOCK, width)):
                    touched, count = touched | mask[v, u], count + 1
            if not touched:
                continue
            moved, holes, tint = ZERO, 0, (ZERO, ZERO, ZERO)
            for v in range(top, min(top + BLOCK, height)):
                for u in range(left, min(left + BLOCK, width)):
                    before, after = old_depth[v, u], depth[v, u]
                    # An edge pixel flies between two surfaces, and a hole may come and go.
                    step = clamp((after - before) / noise, single(-6), single(6))
                    both = (before > ZERO) & (after > ZERO)
                    moved += step * both
                    compared, jumped = compared + both, jumped + (both & (abs(step) == 6))
                    holes += int(before > ZERO) - int(after > ZERO)
                    tint = plus(
                        tint, minus(times(row(colour[v], u), exposure), row(old_colour[v], u))
                    )
            depths += (moved**2 + holes**2) / count**2
            colours += dot(tint, tint) / (3 * (count * COLOUR_NOISE) ** 2)
            blocks += 1
    # Depths that jump both ways, as in a corrupt frame, would cancel in each block.
    return math.inf if 2 * jumped > compared else math.sqrt(depths / blocks), math.sqrt(
        colours / blocks
    )


@inline
def _mean(image: F3) -> float:
    total = ZERO
    for v in range(image.shape[0]):
        for u in range(image.shape[1]):
            total += image[v, u, 0] + image[v, u, 1] + image[v, u, 2]
    return total / single(image.size)
