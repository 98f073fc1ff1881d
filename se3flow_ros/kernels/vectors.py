"""Three-vectors and 3x3 matrices as tuples, which stay in registers."""

import math

import numpy as np

from se3flow_ros.kernels.jit import F1, F2, F3, ONE, TINY, ZERO, inline

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
"""Row by row."""


@inline
def clamp(value: float, low: float, high: float) -> float:
    """NaN gives `low`, so that an index made from it stays in its array."""
    value = value if value > low else low
    return value if value < high else high


@inline
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def unit(a: Vector) -> Vector:
    """Zero stays zero."""
    return times(a, ONE / math.sqrt(dot(a, a) + TINY * TINY * TINY))


@inline
def turned(M: Matrix, a: Vector) -> Vector:
    """M a."""
    return dot(M[0], a), dot(M[1], a), dot(M[2], a)


@inline
def turned_back(M: Matrix, a: Vector) -> Vector:
    """The same with the transpose."""
    return plus(plus(times(M[0], a[0]), times(M[1], a[1])), times(M[2], a[2]))


@inline
def adjugate(M: Matrix) -> Matrix:
    """The transpose of its inverse, times its determinant."""
    return cross(M[1], M[2]), cross(M[2], M[0]), cross(M[0], M[1])


@inline
def least_axis(M: Matrix) -> Vector:
    """The eigenvector of a symmetric matrix that has the least eigenvalue, none being negative."""
    # It is the greatest one of the adjugate, whose powers come to hold nothing else.
    M = adjugate(_balanced(M))
    for _ in range(12):
        M = _balanced(M)
        M = turned(M, M[0]), turned(M, M[1]), turned(M, M[2])
    longest = M[0] if M[0][0] > M[1][1] else M[1]
    return unit(M[2] if M[2][2] > max(M[0][0], M[1][1]) else longest)


@inline
def _balanced(M: Matrix) -> Matrix:
    scale = ONE / (M[0][0] + M[1][1] + M[2][2] + TINY * TINY)
    floor = TINY * np.float32(100)
    return (
        plus(times(M[0], scale), (floor, ZERO, ZERO)),
        plus(times(M[1], scale), (ZERO, floor, ZERO)),
        plus(times(M[2], scale), (ZERO, ZERO, floor)),
    )


@inline
def vector(array: F1) -> Vector:
    """Its first three."""
    return array[0], array[1], array[2]


@inline
def row(array: F2, index: int) -> Vector:
    """The first three of a row."""
    return array[index, 0], array[index, 1], array[index, 2]


@inline
def put_row(array: F2, index: int, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@inline
def column(array: F2, index: int) -> Vector:
    """Of (3, N). Loops over such columns are vectorised."""
    return array[0, index], array[1, index], array[2, index]


@inline
def put_column(array: F2, index: int, a: Vector) -> None:
    array[0, index], array[1, index], array[2, index] = a


@inline
def matrix(array: F3, index: int) -> Matrix:
    """Of (K, 3, 3)."""
    one = array[index]
    return row(one, 0), row(one, 1), row(one, 2)
