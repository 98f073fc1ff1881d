"""The ways in which an object can lie on a plane."""

import numpy as np
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import make_pose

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
    stable = potential[kept] - lowest < LEVEL * diameter
    overhang = (foot[stable] @ planes[kept, :3].T + planes[kept, 3]).max(1)
    stable[stable] = overhang < LEVEL * diameter
    return np.column_stack([ups, heights])[kept[stable]]


def resting_pose(rest: np.ndarray, yaw: float) -> np.ndarray:
    """`T_plane_centred` for one row of `find_rests`, with the origin over the plane's."""
    lying = Rotation.from_euler("z", yaw) * Rotation.align_vectors([0, 0, 1], rest[:3])[0]
    return make_pose(lying.as_matrix(), [0, 0, rest[3]])


def random_rest(rests: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A resting pose. A can's many rests on its side together count about as much as one end."""
    chances = 1 / (rests[:, :3] @ rests[:, :3].T > 0.5).sum(1)
    return resting_pose(
        rests[rng.choice(len(rests), p=chances / chances.sum())], rng.uniform(0, 2 * np.pi)
    )
