"""The terms by which poses fail to explain a view. See docs/belief.md."""

import math

import numpy as np

from se3flow_ros.kernels.appearance import colour_terms
from se3flow_ros.kernels.jit import F2, F3, HALF, ONE, TWO, ZERO, inline, kernel, single
from se3flow_ros.kernels.residuals import (
    Sight,
    Surface,
    Work,
    distance,
    eye_of,
    look_along,
    make_work,
    match,
)
from se3flow_ros.kernels.resting import resting
from se3flow_ros.kernels.vectors import (
    Matrix,
    Vector,
    clamp,
    column,
    dot,
    matrix,
    row,
    unit,
    vector,
)


@kernel
def measure(
    surface: Surface,
    sight: Sight,
    tones: F2,
    R: F3,
    p: F2,
    noise: float,
    count: int,
    scrambled: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pose's terms (K, 8) and its log prior. Without `tones` (3, N), those of colour are 0.

    If `scrambled`, each point is given its neighbour's paint.
    """
    work, terms, log_priors = make_work(), np.empty((len(R), 8), single), np.empty(len(R), single)
    terms[:] = 0
    for k in range(len(R)):
        turn, place, own = matrix(R, k), row(p, k), terms[k]
        match(surface, turn, place, sight.points, count, True, work)
        own[0], own[1] = _surface(surface, sight, noise, count, work)
        own[2], own[3], own[4] = _space(surface, sight, turn, place, noise, 2 * count, work)
        for i in range((count - 1) * scrambled):
            work.nearest[i] = work.nearest[i + 1]
        if tones.shape[1]:
            own[5], own[6], own[7] = colour_terms(surface, tones, sight.trust, count, work)
        odds = resting(surface.rests, turn, place, sight.support).log_odds
        log_priors[k] = math.log1p(math.exp(odds))
    return terms, log_priors


@inline
def _surface(
    surface: Surface, sight: Sight, noise: float, count: int, work: Work
) -> tuple[float, float]:
    near = stray = total = ZERO
    for i in range(count):
        gap, trust = distance(surface, work, i) / (TWO * noise), sight.trust[i]
        # Close misses are Gaussian. Beyond them a point belongs to something else, however far.
        near += trust * gap * gap / (gap * gap + ONE)
        stray += trust * clamp(gap - single(1.25), ZERO, ONE)
        total += trust
    return near / total, stray / total


@inline
def _space(
    surface: Surface, sight: Sight, R: Matrix, p: Vector, noise: float, count: int, work: Work
) -> Vector:
    """The shares that stand in empty space, show outside the mask, and lie under the support."""
    count = min(count, surface.points.shape[1])
    look_along(surface, R, p, sight.K, sight.size, count, work)
    found, eye, steep = work.rows, unit(eye_of(R, p)), ONE / (single(3) * noise)
    up, floor = vector(sight.support), sight.support[3]
    for i in range(count):
        found[0, i], found[1, i] = sight.pixels[work.pixel[i], 0], sight.pixels[work.pixel[i], 1]
    free = unmasked = sunk = ZERO
    for i in range(count):
        point, facing = column(work.placed, i), dot(eye, column(surface.normals, i))
        gap, outside = found[0, i] - point[2], found[1, i]
        off_mask = clamp(outside / sight.edge - HALF, ZERO, ONE)
        # Within the mask the same conflict is a stray point already, and shiny lids cause it.
        certain = off_mask if outside > ZERO else single(0.15)
        empty = clamp(gap * steep - ONE, ZERO, ONE)
        free += empty * certain * HALF * abs(facing)
        shows = clamp(facing, ZERO, ONE) if gap > -TWO * noise else ZERO
        unmasked += shows * (ONE - empty) * off_mask
        sunk += clamp(-(dot(up, point) + floor) * steep - ONE, ZERO, ONE)
    # Each point's share of the observed area, were it seen face on.
    share = surface.area / (single(count) * sight.area)
    return free * share, unmasked * share, sunk / single(count)
