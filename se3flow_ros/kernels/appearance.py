"""How far observed colours are from an object's, once the unknown light is allowed for."""

import math

import numpy as np

from se3flow_ros.kernels.equations import accumulate, solve
from se3flow_ros.kernels.jit import F1, F2, F3, HALF, ONE, TINY, ZERO, inline, kernel, single
from se3flow_ros.kernels.residuals import Surface, Work
from se3flow_ros.kernels.vectors import Vector, clamp, column, dot, plus, put_column, row, times

DARK = single(0.1)
"""Added to the mean brightness, so that the noise of a dark object does not count as contrast."""
LIGHT_PRIOR = tuple(map(single, (0.005, 0.01, 0.01, 0.01, 0.01)))
"""Ridge terms of the gain, the three parts of the shading, and an offset."""
TINT_PRIOR = tuple(map(single, (0.003, 0.15, 0.15)))
"""Ridge terms of the saturation and the two parts of the white balance."""
SHADOWED = single(0.2)
"""The strength of colour from which shadows change it more than noise does."""
FLOORS = single(0.12**2), single(0.05**2)
"""Variances of brightness and hue that shadows and highlights leave even in the right pose."""
FAINT = single(1e-6)


@inline
def colour_terms(surface: Surface, tones: F2, trust: F1, count: int, work: Work) -> Vector:
    """The misfits of brightness, hue and exposure, for matched points with `tones` (3, N)."""
    painted, rows, sums = work.offsets, work.rows, work.sums
    total = seen_level = paint_level = ZERO
    for i in range(count):
        put_column(painted, i, row(surface.tones, work.nearest[i]))
    for i in range(count):
        weight = trust[i] * trust[i]
        total += weight
        seen_level += weight * tones[0, i]
        paint_level += weight * painted[0, i]
    seen_level, paint_level = seen_level / total + DARK, paint_level / total + DARK

    # Light from any direction is, to first order, linear in the normal.
    for i in range(count):
        paint = painted[0, i] / paint_level * trust[i]
        rows[0, i], rows[4, i] = paint, trust[i]
        rows[1, i], rows[2, i], rows[3, i] = times(column(work.normals, i), paint)
        rows[5, i] = tones[0, i] / seen_level * trust[i] - paint
    _ridge(sums, LIGHT_PRIOR)
    accumulate(rows, 6, count, ONE / total, sums)
    solve(sums, 5)
    gain, light, brightness = ONE + sums[0, 5], (sums[1, 5], sums[2, 5], sums[3, 5]), sums[5, 5]

    # A shadow moves a colour along its own direction, so only a change across it counts in full.
    for i in range(count):
        shading = clamp(gain + dot(light, column(work.normals, i)), single(0.4), single(2))
        _, red, yellow = times(column(painted, i), shading / paint_level)
        bright, x, y = times(column(tones, i), ONE / seen_level)
        strength = math.sqrt(x * x + y * y) + FAINT
        x, y = (x + FAINT) / strength, y / strength
        along, across = x * red + y * yellow, x * yellow - y * red
        say = trust[i] / math.sqrt(ONE + (strength / SHADOWED) ** 2)
        rows[0, i], rows[1, i], rows[2, i] = times((along, x * bright, y * bright), say)
        rows[4, i], rows[5, i], rows[6, i] = times((across, -y * bright, x * bright), trust[i])
        rows[3, i], rows[7, i] = (strength - along) * say, -across * trust[i]
    _ridge(sums, TINT_PRIOR)
    accumulate(rows, 4, count, ONE / total, sums)
    accumulate(rows[4:], 4, count, ONE / total, sums)
    solve(sums, 3)
    exposure = math.log(seen_level / paint_level)
    return _softened(brightness / FLOORS[0]), _softened(sums[3, 3] / FLOORS[1]), exposure * exposure


@inline
def _ridge(sums: F2, prior: tuple[float, ...]) -> None:
    sums[:] = 0
    for index in range(len(prior)):
        sums[index, index] = prior[index]


@inline
def _softened(variance: float) -> float:
    # With the variance unknown, the log likelihood goes with its logarithm. A large one comes
    # from a few big patches, such as a sticker, and so holds less evidence: a second logarithm.
    return math.log1p(math.log1p(max(variance, ZERO)))


@kernel
def blurred_at(image: F3, weights: F2, pixels: F2, shift: F1, blur: float) -> np.ndarray:
    """(N, 3) the colours around `pixels` (N, 2) of the depth image, moved by `shift` (2,).

    Each pixel is taken in with the weight of the depth pixel that it belongs to.
    """
    (height, width), reach = weights.shape, int(3.5 * blur) + 1
    right, down = round(shift[0]), round(shift[1])
    colours, across = np.empty((len(pixels), 3), single), np.empty(width, single)
    for i in range(len(pixels)):
        u, v = pixels[i, 0] + shift[0], pixels[i, 1] + shift[1]
        left, top = max(round(u) - reach, 0, right), max(round(v) - reach, 0, down)
        end = min(round(u) + reach + 1, width, width + right)
        for x in range(left, end):
            across[x] = math.exp(-HALF * ((single(x) - u) / blur) ** 2)
        total, sums = TINY, (ZERO, ZERO, ZERO)
        for y in range(top, min(round(v) + reach + 1, height, height + down)):
            share, line = math.exp(-HALF * ((single(y) - v) / blur) ** 2), image[y]
            for x in range(left, end):
                weight = share * across[x] * weights[y - down, x - right]
                total, sums = total + weight, plus(sums, times(row(line, x), weight))
        colours[i, 0], colours[i, 1], colours[i, 2] = times(sums, ONE / total)
    return colours
