"""The prior that an object near a plane lies on it in a stable way, as most do."""

import math
from typing import NamedTuple

import numpy as np

from se3flow_ros.kernels.equations import put_equation
from se3flow_ros.kernels.jit import F1, F2, F3, HALF, ONE, ZERO, inline, kernel, routine, single
from se3flow_ros.kernels.vectors import (
    Matrix,
    Vector,
    cross,
    dot,
    matrix,
    minus,
    row,
    times,
    turned_back,
    vector,
)

TILT, HEIGHT = single(math.radians(2)), single(0.004)
"""Standard deviations of a resting object against the measured plane."""
LOG_ODDS = single(math.log(300))
"""How much likelier a pose is for resting exactly. A leaning or held object needs no more
evidence than that, 6 nats, to be found as it is."""


class Resting(NamedTuple):
    """A pose against its nearest rest."""

    up: Vector
    """The plane's normal in the object's frame."""
    turn: Vector
    """The turn that would lay the object down."""
    rise: float
    """The metres that would bring it onto the plane."""
    log_odds: float
    """Of resting against not."""


@routine
def resting(rests: F2, R: Matrix, p: Vector, plane: F1) -> Resting:
    """For a `plane` (4,) in the pose's frame."""
    up, best = turned_back(R, vector(plane)), 0
    for index in range(len(rests)):
        best = index if dot(row(rests, index), up) > dot(row(rests, best), up) else best
    turn, rise = cross(row(rests, best), up), rests[best, 3] - dot(p, vector(plane)) - plane[3]
    misfit = dot(turn, turn) / (TILT * TILT) + rise * rise / (HEIGHT * HEIGHT)
    return Resting(up, turn, rise, LOG_ODDS - HALF * misfit)


@inline
def put_resting(rows: F2, rest: Resting, radius: float) -> None:
    """Four equations, in nats."""
    nothing = ZERO, ZERO, ZERO
    for i, axis in enumerate(((ONE, ZERO, ZERO), (ZERO, ONE, ZERO), (ZERO, ZERO, ONE))):
        level = minus(axis, times(rest.up, rest.up[i]))
        put_equation(rows, i, times(level, ONE / TILT), nothing, rest.turn[i] / TILT)
    put_equation(rows, 3, nothing, times(rest.up, radius / HEIGHT), rest.rise / HEIGHT)


@kernel
def leaning(rests: F2, R: F3, p: F2, plane: F1, reach: float) -> np.ndarray:
    """(K,) whether each pose does not rest on the plane, though within `reach` metres of it."""
    found = np.empty(len(R), np.bool_)
    for k in range(len(R)):
        rest = resting(rests, matrix(R, k), row(p, k), plane)
        found[k] = abs(rest.rise) < reach and rest.log_odds < 0
    return found
