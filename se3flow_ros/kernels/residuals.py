"""Where one pose and a view disagree. Refinement and the likelihood both start from here."""

import math
from typing import NamedTuple

import numpy as np

from se3flow_ros.kernels.jit import F1, F2, F3, HALF, ONE, U1, ZERO, inline, kernel, routine, single
from se3flow_ros.kernels.vectors import (
    Matrix,
    Vector,
    clamp,
    column,
    dot,
    matrix,
    minus,
    plus,
    put_column,
    row,
    times,
    turned,
    turned_back,
)

MOST_POINTS = 1024
"""That one pose is tested on at a time."""
WIDTH = MOST_POINTS + 16
"""Rows that lay a power of two apart would fight over the processor's cache."""
AWAY = single(0.25**2)
"""The squared cosine from which a surface is taken to face away from the camera."""


class Surface(NamedTuple):
    """A prepared object, as kernels read it."""

    grid: U1
    cells: F1
    """(3,) along each axis of the flattened `grid`."""
    samples: F2
    """(N, 8) each point, its normal and the point across, so that one look-up gives all."""
    tones: F2
    points: F2
    """(3, M) the first few, which cover it evenly."""
    normals: F2
    rests: F2
    cell: float
    radius: float
    area: float


class Sight(NamedTuple):
    """An `Evidence`, as kernels read it."""

    points: F2
    """(3, N)."""
    trust: F1
    pixels: F2
    """(H * W, 4)."""
    size: F1
    """W and H."""
    K: F2
    support: F1
    edge: float
    area: float


class Work(NamedTuple):
    """What is known of the pose in hand. Vectors are columns."""

    local: np.ndarray
    """Observed points, in the object's frame."""
    offsets: np.ndarray
    """From the nearest surface point that faces the camera."""
    normals: np.ndarray
    nearest: np.ndarray
    placed: np.ndarray
    """The object's points, in the optical frame."""
    pixel: np.ndarray
    """Where each of those falls."""
    rows: np.ndarray
    """Room for equations."""
    sums: np.ndarray


@routine
def make_work() -> Work:
    """Empty."""
    return Work(
        np.empty((3, WIDTH), single),
        np.empty((3, WIDTH), single),
        np.empty((3, WIDTH), single),
        np.empty(WIDTH, np.uint32),
        np.empty((3, WIDTH), single),
        np.empty(WIDTH, np.uint32),
        np.zeros((11, WIDTH), single),
        np.empty((7, 10), single),
    )


@inline
def eye_of(R: Matrix, p: Vector) -> Vector:
    """The camera, in the object's frame."""
    return times(turned_back(R, p), -ONE)


@inline
def match(
    surface: Surface, R: Matrix, p: Vector, points: F2, count: int, visible: bool, work: Work
) -> None:
    """The first `count` of `points` (3, N) against the surface.

    If `visible`, a point that noise put nearer the back of a thin wall is matched with its front.
    """
    eye, samples, nearest, local = eye_of(R, p), surface.samples, work.nearest, work.local
    (wide, high, deep), scale = surface.cells, ONE / surface.cell
    # Short loops let the look-ups of many points wait for memory together.
    for i in range(count):
        point = plus(turned_back(R, column(points, i)), eye)
        put_column(local, i, point)
        x = np.int32(clamp(point[0] * scale + HALF * wide, ZERO, wide - ONE))
        y = np.int32(clamp(point[1] * scale + HALF * high, ZERO, high - ONE))
        z = np.int32(clamp(point[2] * scale + HALF * deep, ZERO, deep - ONE))
        nearest[i] = (x * np.int32(high) + y) * np.int32(deep) + z
    for i in range(count):
        nearest[i] = surface.grid[nearest[i]]
    for i in range(count * visible):
        own, sight = nearest[i], minus(column(local, i), eye)
        along = dot((samples[own, 3], samples[own, 4], samples[own, 5]), sight)
        away = along * abs(along) > AWAY * dot(sight, sight)
        nearest[i] = own + away * (np.int32(samples[own, 6]) - own)
    for i in range(count):
        own = nearest[i]
        put_column(work.offsets, i, minus(column(local, i), row(samples, own)))
        put_column(work.normals, i, (samples[own, 3], samples[own, 4], samples[own, 5]))


@inline
def distance(surface: Surface, work: Work, index: int) -> float:
    """Metres from a matched point to the surface."""
    offset = column(work.offsets, index)
    # The tangent plane is exact near its own sample, and says nothing far from it.
    far = math.sqrt(dot(offset, offset)) - single(1.5) * surface.cell
    near = abs(dot(offset, column(work.normals, index)))
    return near if near > far else far


@inline
def look_along(
    surface: Surface, R: Matrix, p: Vector, K: F2, size: F1, count: int, work: Work
) -> None:
    """The object's first `count` points, in an image of `size` that has a border of one pixel."""
    (width, height), fx, fy = size, K[0, 0], K[1, 1]
    cx, cy = K[0, 2] + single(1.5), K[1, 2] + single(1.5)
    for i in range(count):
        point = plus(turned(R, column(surface.points, i)), p)
        put_column(work.placed, i, point)
        nearness = ONE / clamp(point[2], single(1e-6), single(1e6))
        u = np.int32(clamp(point[0] * nearness * fx + cx, ZERO, width - ONE))
        v = np.int32(clamp(point[1] * nearness * fy + cy, ZERO, height - ONE))
        work.pixel[i] = v * np.int32(width) + u


@routine
def distances_within(surface: Surface, R: F3, p: F2, points: F2, reach: float) -> np.ndarray:
    """(K, N) metres from `points` (N, 3) to the surface in each pose.

    They are infinite for the points beyond `reach` of the first pose's centre.
    """
    work, gaps = make_work(), np.empty((len(R), len(points)), single)
    batch, places, count = np.empty((3, WIDTH), single), np.empty(WIDTH, np.uint32), 0
    gaps[:] = np.inf
    for i in range(len(points)):
        offset = minus(row(points, i), row(p, 0))
        put_column(batch, count, row(points, i))
        places[count] = i
        count += dot(offset, offset) < reach * reach
        if count == MOST_POINTS or i == len(points) - 1:
            for k in range(len(R)):
                match(surface, matrix(R, k), row(p, k), batch, count, True, work)
                for j in range(count):
                    gaps[k, places[j]] = distance(surface, work, j)
            count = 0
    return gaps


@kernel
def distances(surface: Surface, R: F3, p: F2, points: F2) -> np.ndarray:
    """(K, N) metres from observed `points` (N, 3) to the surface in each pose."""
    return distances_within(surface, R, p, points, single(np.inf))
