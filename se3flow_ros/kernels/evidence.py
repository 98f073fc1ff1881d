"""The work on each pixel of a masked view that all poses share. Images are (H, W)."""

import math

import numpy as np

from se3flow_ros.kernels.images import FAR, spread, steps_to
from se3flow_ros.kernels.jit import B2, F1, F2, F3, HALF, ONE, TWO, ZERO, inline, kernel, single
from se3flow_ros.kernels.vectors import clamp, dot, minus, row, vector


@kernel
def survey(
    cloud: F3, mask: B2, centre: F1, diameter: float, edge: float, step: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Trust, 0 off the object; pixels to the mask; what lies near but outside it; and bends.

    A bend is how far a depth is off the line between those `step` pixels to either side.
    """
    height, width = mask.shape
    # Holes count as the inside, or a frame with many of them would be all rim.
    inward, outward = steps_to(mask, False), steps_to(mask, True)
    trust, gaps = np.empty((height, width), single), np.empty((height, width), single)
    around, close = np.empty((height, width), np.bool_), np.empty(width, single)
    bends, count = np.empty(height * width + 1, single), 0
    for v in range(height):
        for u in range(width):
            offset, depth = minus(row(cloud[v], u), vector(centre)), cloud[v, u, 2]
            near = (depth > ZERO) & (dot(offset, offset) < diameter * diameter)
            close[u], gaps[v, u] = depth * near, _length(outward[0, v, u], outward[1, v, u])
            rim = _length(inward[0, v, u], inward[1, v, u]) / (single(1.5) * edge)
            trust[v, u] = clamp(rim, single(0.2), ONE) * (near & mask[v, u])
            around[v, u] = near & (gaps[v, u] > edge)
        for u in range(width - 2 * step):
            left, middle, right = close[u], close[u + step], close[u + 2 * step]
            bends[count] = abs(middle - HALF * (left + right))
            count += left * middle * right > ZERO
    return trust, gaps, around, bends[:count]


@inline
def _length(u: int, v: int) -> float:
    return math.sqrt(single(u) * single(u) + single(v) * single(v))


@kernel
def outline(
    cloud: F3, mask: B2, core: B2, outward: F2, support: F1, edge: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """`Evidence.pixels`, and the direction in which something hides the rest of the object.

    `core` is what surely shows the object.
    """
    height, width = mask.shape
    possible, nearness = np.empty((height + 2, width + 2), np.bool_), np.empty_like(outward)
    possible[:] = True
    # The depth of the nearest part of the object tells what is in front of it.
    nearest, across, down, count = steps_to(core, True), 0, 0, 0
    for v in range(height):
        for u in range(width):
            depth, right, below = cloud[v, u, 2], nearest[0, v, u], nearest[1, v, u]
            own = cloud[v + below, u + right, 2] if right != FAR else ZERO
            raised = dot(row(cloud[v], u), vector(support)) + support[3] > tolerance
            hides = (depth > ZERO) & (depth < own + TWO * tolerance) & raised
            possible[v + 1, u + 1] = mask[v, u] | hides
            nearness[v, u] = ONE / depth if depth > ZERO else ZERO
            across, down, count = across + u * core[v, u], down + v * core[v, u], count + core[v, u]

    steps, nearness = steps_to(possible, True), spread(nearness, 1)
    wide, towards = spread(nearness, 3), np.zeros(2, single)
    pixels = np.zeros((height + 2, width + 2, 4), single)
    for v in range(height):
        for u in range(width):
            known, apart, own = cloud[v, u, 2] > ZERO, outward[v, u] > edge, pixels[v + 1, u + 1]
            # A hole well away from the mask most likely shows what lies around it.
            near = wide[v, u] if nearness[v, u] == ZERO and apart else nearness[v, u]
            own[0] = ONE / near if near > ZERO and (known or not mask[v, u]) else ZERO
            own[1], own[2], own[3] = outward[v, u], steps[0, v + 1, u + 1], steps[1, v + 1, u + 1]
            border = u == 0 or v == 0 or u == width - 1 or v == height - 1
            ring = apart and known and outward[v, u] < edge + TWO
            if (ring and possible[v + 1, u + 1]) or (border and (ring or mask[v, u])):
                x, y = u - across / count, v - down / count
                towards[0] += x / (math.hypot(x, y) + 1e-9)
                towards[1] += y / (math.hypot(x, y) + 1e-9)
    return pixels, towards
