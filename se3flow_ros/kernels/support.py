"""The plane that holds the most of a cloud. Its normal faces the camera."""

import numpy as np

from se3flow_ros.kernels.jit import F1, F2, ONE, TWO, ZERO, inline, kernel, single
from se3flow_ros.kernels.vectors import (
    Vector,
    column,
    cross,
    dot,
    least_axis,
    minus,
    plus,
    row,
    times,
    unit,
    vector,
)

Plane = tuple[Vector, float]
MOST_BEHIND = single(0.1)


@kernel
def dominant_plane(
    points: F2, tolerances: F1, tries: int, on_object: F2
) -> tuple[np.ndarray, float, bool]:
    """From (3, N) in random order: a plane (4,), its share, and whether little lies behind it.

    A plane that has `on_object` (3, M) behind it is not tried.
    """
    best, most = _through(column(points, 0), (ZERO, ZERO, ONE)), ZERO
    for i in range(min(tries, points.shape[1] // 3)):
        first = column(points, 3 * i)
        sides = minus(column(points, 3 * i + 1), first), minus(column(points, 3 * i + 2), first)
        plane, count = _through(first, cross(sides[0], sides[1])), ZERO
        for j in range(points.shape[1]):
            count += _member(plane, points, tolerances, j)
        whole = dot(plane[0], plane[0]) > 0.5
        if whole and count > most and _clear(plane, on_object, tolerances[0]):
            best, most = plane, count
    for _ in range(2):
        best, most = _refitted(best, points, tolerances)
    found = np.empty(4, single)
    (found[0], found[1], found[2]), found[3] = best
    clear = _clear(best, points, tolerances[0]) and _clear(best, on_object, tolerances[0])
    return found, most / points.shape[1], clear


@kernel
def above(plane: F1, points: F2, height: float) -> np.ndarray:
    """(N,) whether each of `points` (N, 3) is more than so many metres above the plane."""
    found = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        found[i] = dot(vector(plane), row(points, i)) + plane[3] > height
    return found


@inline
def _refitted(plane: Plane, points: F2, tolerances: F1) -> tuple[Plane, float]:
    """The plane that best fits this one's members, and how many those are."""
    count = ZERO
    centre = x = y = z = ZERO, ZERO, ZERO
    for i in range(points.shape[1]):
        weight = _member(plane, points, tolerances, i)
        count, centre = count + weight, plus(centre, times(column(points, i), weight))
    centre = times(centre, ONE / max(count, ONE))
    for i in range(points.shape[1]):
        spoke = times(minus(column(points, i), centre), _member(plane, points, tolerances, i))
        x, y = plus(x, times(spoke, spoke[0])), plus(y, times(spoke, spoke[1]))
        z = plus(z, times(spoke, spoke[2]))
    return _through(centre, least_axis((x, y, z))), count


@inline
def _member(plane: Plane, points: F2, tolerances: F1, index: int) -> float:
    return ONE if abs(dot(plane[0], column(points, index)) + plane[1]) < tolerances[index] else ZERO


@inline
def _clear(plane: Plane, points: F2, tolerance: float) -> bool:
    behind = 0
    for i in range(points.shape[1]):
        behind += dot(plane[0], column(points, i)) + plane[1] < -TWO * tolerance
    return behind <= MOST_BEHIND * points.shape[1]


@inline
def _through(point: Vector, normal: Vector) -> Plane:
    normal = unit(normal)
    offset = -dot(normal, point)
    return times(normal, ONE if offset > ZERO else -ONE), abs(offset)
