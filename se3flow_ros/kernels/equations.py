"""Small least-squares problems, and the point-to-plane Gauss-Newton step of one pose.

Twists are in the object's frame: a turn, then a move in units of the object's radius.
"""

import numpy as np

from se3flow_ros.kernels.jit import F2, F3, HALF, ONE, ZERO, inline, kernel, routine, single
from se3flow_ros.kernels.vectors import (
    Matrix,
    Vector,
    adjugate,
    cross,
    dot,
    least_axis,
    minus,
    plus,
    put_row,
    row,
    times,
    turned,
    turned_back,
)

DAMPING = single(2e-3)
"""Per point. Directions with less curvature than this are not seen, and hardly move."""


@inline
def accumulate(rows: F2, size: int, count: int, weight: float, sums: F2) -> None:
    """Add the products of `size` rows, over `count` columns, to the upper triangle of `sums`.

    Both need three to spare.
    """
    for first in range(size):
        # Four sums at once keep the processor busy while each waits for its last addition.
        for second in range(first, size, 4):
            a = b = c = d = ZERO
            others = rows[second:]
            for index in range(count):
                own = rows[first, index]
                a, b = a + own * others[0, index], b + own * others[1, index]
                c, d = c + own * others[2, index], d + own * others[3, index]
            for offset, total in enumerate((a, b, c, d)):
                sums[first, second + offset] += weight * total


@inline
def solve(sums: F2, size: int) -> None:
    """Normal equations for `size` unknowns, in place. Their last column becomes the solution.

    The squares that the fit leaves end up below it.
    """
    for pivot in range(size):
        for other in range(pivot + 1, size + 1):
            factor = sums[pivot, other] / sums[pivot, pivot]
            for index in range(other, size + 1):
                sums[other, index] -= factor * sums[pivot, index]
    for pivot in range(size - 1, -1, -1):
        for index in range(pivot + 1, size):
            sums[pivot, size] -= sums[pivot, index] * sums[index, size]
        sums[pivot, size] /= sums[pivot, pivot]


@inline
def put_equation(rows: F2, index: int, turn: Vector, move: Vector, error: float) -> None:
    """One column of (7, N): how a twist changes an error, and that error."""
    rows[0, index], rows[1, index], rows[2, index] = turn
    rows[3, index], rows[4, index], rows[5, index] = move
    rows[6, index] = error


@inline
def put_push(
    rows: F2, index: int, point: Vector, normal: Vector, error: float, say: float, radius: float
) -> None:
    """Move the object by `error` along `normal` at `point`. It counts with the square of `say`."""
    normal = times(normal, say)
    put_equation(
        rows, index, cross(times(point, ONE / radius), normal), normal, error * say / radius
    )


@routine
def stepped(R: Matrix, p: Vector, sums: F2, radius: float) -> tuple[Matrix, Vector]:
    """After one damped step, for equations (7, 7) that are scaled to a single point."""
    for index in range(6):
        sums[index, index] += DAMPING
    solve(sums, 6)
    turn, move = (sums[0, 6], sums[1, 6], sums[2, 6]), (sums[3, 6], sums[4, 6], sums[5, 6])
    return (
        (_cayley(R[0], turn), _cayley(R[1], turn), _cayley(R[2], turn)),
        plus(p, turned(R, times(move, radius))),
    )


@inline
def _cayley(axis: Vector, turn: Vector) -> Vector:
    # Cayley's map agrees with the exponential to second order, and needs no sines.
    side = cross(axis, turn)
    change = plus(side, times(cross(side, turn), HALF))
    return plus(axis, times(change, ONE / (ONE + HALF * HALF * dot(turn, turn))))


@inline
def put_curvature(curvature: F2, sums: F2) -> None:
    """The whole (6, 6) block of the equations."""
    for first in range(6):
        for second in range(first, 6):
            curvature[first, second] = curvature[second, first] = sums[first, second]


@kernel
def loosest_line(curvature: F3, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (K, 6, 6), the line about which turning costs least: direction, a point, and the cost."""
    count = len(curvature)
    axes, pivots = np.empty((count, 3), single), np.empty((count, 3), single)
    costs = np.empty(count, single)
    for k in range(count):
        turns, mixed, moves = curvature[k, :3, :3], curvature[k, :3, 3:], curvature[k, 3:, 3:]
        damped = (
            plus(row(moves, 0), (DAMPING, ZERO, ZERO)),
            plus(row(moves, 1), (ZERO, DAMPING, ZERO)),
            plus(row(moves, 2), (ZERO, ZERO, DAMPING)),
        )
        inverse, coupling = adjugate(damped), (row(mixed, 0), row(mixed, 1), row(mixed, 2))
        scale = ONE / dot(inverse[0], damped[0])
        # Each row is the move that would best undo a turn about one axis.
        undo = (
            times(turned(inverse, coupling[0]), scale),
            times(turned(inverse, coupling[1]), scale),
            times(turned(inverse, coupling[2]), scale),
        )
        left = (
            minus(row(turns, 0), turned(undo, coupling[0])),
            minus(row(turns, 1), turned(undo, coupling[1])),
            minus(row(turns, 2), turned(undo, coupling[2])),
        )
        axis = least_axis(left)
        put_row(axes, k, axis)
        put_row(pivots, k, times(cross(turned_back(undo, axis), axis), radius))
        costs[k] = dot(axis, turned(left, axis))
    return axes, pivots, costs
