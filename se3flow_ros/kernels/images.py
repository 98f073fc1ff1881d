"""Neighbourhoods in images."""

import numpy as np

from se3flow_ros.kernels.jit import B2, F2, kernel, routine, single

FAR = 30_000
"""Pixels to something that the image does not hold."""


@routine
def spread(image: F2, pixels: int) -> np.ndarray:
    """(H, W) the greatest value within so many pixels, of numbers from 0 up."""
    height, width = image.shape
    result, line = np.empty((height, width), single), np.empty(width + 2 * pixels, single)
    for v in range(height):
        line[:] = 0
        middle, out = line[pixels:], result[v]
        for other in range(max(v - pixels, 0), min(v + pixels + 1, height)):
            for u in range(width):
                middle[u] = image[other, u] if image[other, u] > middle[u] else middle[u]
        out[:] = 0
        for step in range(2 * pixels + 1):
            shifted = line[step:]
            for u in range(width):
                out[u] = shifted[u] if shifted[u] > out[u] else out[u]
    return result


@kernel
def widened(image: F2, pixels: int) -> np.ndarray:
    """See `spread`."""
    return spread(image, pixels)


@routine
def steps_to(region: B2, value: bool) -> np.ndarray:
    """(2, H, W) the step (u, v) to the nearest pixel at which `region` has this value.

    Columns first, then the lower envelope of parabolas along each row (Felzenszwalb and
    Huttenlocher 2012). It is exact, and `FAR` where there is no such pixel.
    """
    height, width = region.shape
    steps = np.empty((2, height, width), np.int32)
    across, down, last = steps[0], steps[1], np.empty(width, np.int32)
    last[:] = -2 * FAR
    for v in range(height):
        for u in range(width):
            last[u] = v if region[v, u] == value else last[u]
            down[v, u] = last[u] - v
    last[:] = 3 * FAR
    for v in range(height - 1, -1, -1):
        for u in range(width):
            last[u] = v if region[v, u] == value else last[u]
            down[v, u] = last[u] - v if last[u] - v < -down[v, u] else down[v, u]
    columns, rises = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64)
    lifts = np.empty(width + 1, np.int64)
    for v in range(height):
        kept = 0
        for u in range(width):
            rise = np.int64(down[v, u])
            if abs(rise) > FAR:
                continue
            lift = rise * rise + u * u
            while kept > 1 and (lift - lifts[kept - 1]) * (
                columns[kept - 1] - columns[kept - 2]
            ) <= (lifts[kept - 1] - lifts[kept - 2]) * (u - columns[kept - 1]):
                kept -= 1
            columns[kept], rises[kept], lifts[kept] = u, rise, lift
            kept += 1
        best = 0
        for u in range(width):
            while best + 1 < kept and lifts[best + 1] - lifts[best] < 2 * u * (
                columns[best + 1] - columns[best]
            ):
                best += 1
            across[v, u] = columns[best] - u if kept else FAR
            down[v, u] = rises[best] if kept else FAR
    return steps
