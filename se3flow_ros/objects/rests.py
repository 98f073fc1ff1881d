"""The ways in which an object can lie on a plane."""

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

SPACING = np.radians(2)
BASIN = np.radians(15)
LEVEL = 0.003
"""Diameters of height that friction holds against gravity. All round a can's side is a rest."""


def find_rests(points: np.ndarray, diameter: float) -> np.ndarray:
    """(N, 4) for each rest, the upward direction and the height of the origin above the plane.

    An object rests where no small tilt lowers its centre of mass, taken as that of `points`.
    """
    planes = ConvexHull(points, qhull_options="QJ").equations
    ups, heights = -planes[:, :3], -planes[:, 3]
    potential = heights + ups @ points.mean(0)
    order = potential.argsort()
    _, first = np.unique(np.round(ups[order] / SPACING), axis=0, return_index=True)
    kept = order[first]
    basins = cKDTree(ups[kept]).query_ball_point(ups[kept], BASIN)
    lowest = np.array([potential[kept[basin]].min() for basin in basins])
    # A facet over which the centre of mass does not hang may be the lowest of its neighbours.
    foot = points.mean(0) - potential[kept, None] * ups[kept]
    overhang = (foot @ planes[kept, :3].T + planes[kept, 3]).max(1)
    stable = (potential[kept] - lowest < LEVEL * diameter) & (overhang < LEVEL * diameter)
    return np.column_stack([ups, heights])[kept[stable]]
