"""Robust Gauss-Newton: observed points onto the surface, and the surface out of empty space."""

import math
from typing import NamedTuple

import numpy as np

from se3flow_ros.kernels.equations import (
    accumulate,
    put_curvature,
    put_push,
    stepped,
)
from se3flow_ros.kernels.jit import F1, F2, F3, HALF, ONE, TINY, TWO, ZERO, inline, kernel, single
from se3flow_ros.kernels.residuals import Sight, Surface, Work, look_along, make_work, match
from se3flow_ros.kernels.resting import put_resting, resting
from se3flow_ros.kernels.vectors import (
    Matrix,
    Vector,
    column,
    cross,
    dot,
    matrix,
    plus,
    put_row,
    row,
    turned_back,
)

FORCED = single(30)
"""How many times its own weight the resting prior has when an object is laid down."""


class Priors(NamedTuple):
    """Their weights are in units of the surface's curvature per point."""

    lying: float
    """Of a nat of the resting prior."""
    forced: bool
    """Whether it applies however far a pose is from resting."""
    steady: float
    """Of a squared radian from `predicted`."""
    predicted: F3
    """(1, 3, 3)."""


@kernel
def refine(
    surface: Surface,
    sight: Sight,
    R: F3,
    p: F2,
    count: int,
    scales: F1,
    outline: bool,
    priors: Priors,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """See `belief.refinement`."""
    work, radius = make_work(), surface.radius
    turns, places = np.empty((len(R), 3, 3), single), np.empty((len(R), 3), single)
    curvature, rows, sums = np.empty((len(R), 6, 6), single), work.rows, work.sums
    for k in range(len(R)):
        turn, place = matrix(R, k), row(p, k)
        for scale in scales:
            sums[:] = 0
            total = _onto_surface(surface, sight, turn, place, count, scale, work)
            accumulate(rows, 7, count, ONE / total, sums)
            if priors.lying:
                rest = resting(surface.rests, turn, place, sight.support)
                share = FORCED if priors.forced else ONE / (ONE + math.exp(-rest.log_odds))
                put_resting(rows, rest, radius)
                accumulate(rows, 7, 4, share * priors.lying, sums)
            put_curvature(curvature[k], sums)
            if priors.steady:
                _steady(turn, matrix(priors.predicted, 0), priors.steady, sums)
            if outline:
                pushes = _out_of_free_space(surface, sight, turn, place, count, scale, work)
                accumulate(rows, 7, pushes, ONE / single(count), sums)
            turn, place = stepped(turn, place, sums, radius)
        for axis in range(3):
            put_row(turns[k], axis, turn[axis])
        put_row(places, k, place)
    return turns, places, curvature


@inline
def _onto_surface(
    surface: Surface, sight: Sight, R: Matrix, p: Vector, count: int, scale: float, work: Work
) -> float:
    """An equation for each observed point. Returns the sum of their weights."""
    match(surface, R, p, sight.points, count, True, work)
    total, narrow = TINY, ONE / (scale * scale + surface.cell * surface.cell)
    for i in range(count):
        offset, normal = column(work.offsets, i), column(work.normals, i)
        say = math.sqrt(sight.trust[i]) / (ONE + dot(offset, offset) * narrow)
        total += say * say
        put_push(
            work.rows, i, column(work.local, i), normal, dot(offset, normal), say, surface.radius
        )
    return total


@inline
def _out_of_free_space(
    surface: Surface, sight: Sight, R: Matrix, p: Vector, count: int, scale: float, work: Work
) -> int:
    """Points that stand in empty space are moved, across the view, to where they could be."""
    look_along(surface, R, p, sight.K, sight.size, count, work)
    pixels, pushes = sight.pixels, 0
    for i in range(count):
        pixel = work.pixel[i]
        work.nearest[pushes] = i
        stray = abs(pixels[pixel, 2]) + abs(pixels[pixel, 3]) > HALF
        pushes += stray & (pixels[pixel, 0] - work.placed[2, i] > scale) & (work.placed[2, i] > 0)
    for j in range(pushes):
        i = work.nearest[j]
        u, v = pixels[work.pixel[i], 2], pixels[work.pixel[i], 3]
        length = math.sqrt(u * u + v * v)
        error = (length - HALF) * work.placed[2, i] / sight.K[0, 0]
        say = ONE / (ONE + (error / (TWO * scale)) ** 2)
        direction = turned_back(R, (u / length, v / length, ZERO))
        put_push(work.rows, j, column(surface.points, i), direction, error, say, surface.radius)
    return pushes


@inline
def _steady(R: Matrix, predicted: Matrix, weight: float, sums: F2) -> None:
    """The motion model: a turn that the view hardly sees is small."""
    sines = plus(cross(predicted[0], R[0]), cross(predicted[1], R[1]))
    sines = plus(sines, cross(predicted[2], R[2]))
    for axis in range(3):
        sums[axis, axis] += weight
        sums[axis, 6] += weight * HALF * sines[axis]
