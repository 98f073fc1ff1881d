"""How far each pose of one set is from each of another, modulo a symmetry."""

import math

import numpy as np

from se3flow_ros.kernels.jit import F1, F2, F3, ONE, ZERO, inline, kernel, single
from se3flow_ros.kernels.vectors import (
    clamp,
    column,
    dot,
    matrix,
    minus,
    plus,
    put_column,
    row,
    turned,
    turned_back,
    vector,
)

ARC_COSINE = tuple(
    map(single, (-0.0012624911, 0.0066700901, -0.0170881256, 0.030891881, -0.0501743046,
                 0.0889789874, -0.2145988016, 1.570796305))
)  # fmt: skip
"""Abramowitz and Stegun's 4.4.46, which unlike the C library's function is vectorised."""


@kernel
def separations(
    R: F3,
    p: F2,
    other_R: F3,
    other_p: F2,
    forms: F3,
    offset: float,
    pivot: F1,
    per_radian: float,
    per_metre: float,
) -> np.ndarray:
    """(N, M). The cosine between A and B is the greatest `offset` + <A F, B> over `forms`."""
    count, gaps = len(other_R), np.empty((len(R), len(other_R)), single)
    x, y, z = (
        np.empty((3, count), single),
        np.empty((3, count), single),
        np.empty((3, count), single),
    )
    places, cosines = np.empty((3, count), single), np.empty(count, single)
    for j in range(count):
        turn = matrix(other_R, j)
        put_column(x, j, turn[0])
        put_column(y, j, turn[1])
        put_column(z, j, turn[2])
        put_column(places, j, plus(turned(turn, vector(pivot)), row(other_p, j)))
    for i in range(len(R)):
        turn = matrix(R, i)
        cosines[:] = -1
        for index in range(len(forms)):
            form = matrix(forms, index)
            a, b, c = (
                turned_back(form, turn[0]),
                turned_back(form, turn[1]),
                turned_back(form, turn[2]),
            )
            for j in range(count):
                cosine = offset + dot(a, column(x, j)) + dot(b, column(y, j)) + dot(c, column(z, j))
                cosines[j] = clamp(cosine, cosines[j], ONE)
        place = plus(turned(turn, vector(pivot)), row(p, i))
        for j in range(count):
            angle, move = per_radian * _arc_cosine(cosines[j]), minus(column(places, j), place)
            gaps[i, j] = math.sqrt(angle * angle + per_metre * per_metre * dot(move, move))
    return gaps


@inline
def _arc_cosine(cosine: float) -> float:
    size, (a, b, c, d, e, f, g, h) = abs(cosine), ARC_COSINE
    series = ((((((a * size + b) * size + c) * size + d) * size + e) * size + f) * size + g) * size
    angle = math.sqrt(ONE - size) * (series + h)
    return angle if cosine > ZERO else single(math.pi) - angle
