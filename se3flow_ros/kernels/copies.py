"""An object aligned with turned copies of itself, to find its symmetry."""

import math

import numpy as np

from se3flow_ros.kernels.equations import accumulate, put_curvature, put_push, stepped
from se3flow_ros.kernels.jit import F2, F3, ONE, kernel, single
from se3flow_ros.kernels.residuals import MOST_POINTS, WIDTH, Surface, make_work, match
from se3flow_ros.kernels.vectors import column, dot, matrix, put_column, put_row, row


@kernel
def align(
    surface: Surface, R: F3, p: F2, count: int, steps: int, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copies laid on the first `count` points, and their curvature (K, 6, 6) per point.

    A point's weight halves at an error of `scale` metres.
    """
    work, batch = make_work(), np.empty((3, WIDTH), single)
    turns, places = np.empty((len(R), 3, 3), single), np.empty((len(R), 3), single)
    curvature, count = np.empty((len(R), 6, 6), single), min(count, len(surface.samples))
    for k in range(len(R)):
        turn, place = matrix(R, k), row(p, k)
        for _ in range(steps):
            work.sums[:] = 0
            for first in range(0, count, MOST_POINTS):
                some = min(count - first, MOST_POINTS)
                for i in range(some):
                    put_column(batch, i, row(surface.samples, first + i))
                match(surface, turn, place, batch, some, False, work)
                for i in range(some):
                    point, normal = column(work.local, i), column(work.normals, i)
                    error = dot(column(work.offsets, i), normal)
                    say = ONE / math.sqrt(ONE + (error / scale) ** 2)
                    put_push(work.rows, i, point, normal, error, say, surface.radius)
                accumulate(work.rows, 7, some, ONE / single(count), work.sums)
            put_curvature(curvature[k], work.sums)
            turn, place = stepped(turn, place, work.sums, surface.radius)
        for axis in range(3):
            put_row(turns[k], axis, turn[axis])
        put_row(places, k, place)
    return turns, places, curvature
