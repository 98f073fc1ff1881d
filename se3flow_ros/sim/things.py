"""Objects as the simulator needs them. Imports no torch, since the arm node steps the physics."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from se3flow_ros.objects.mug import GLAZE, Mug

DENSITY = 700.0
MASS_RANGE = (0.03, 0.6)


@dataclass(frozen=True)
class Skin:
    """What the camera sees of a thing."""

    triangles: np.ndarray
    """(F, 3, 3)."""
    uv: np.ndarray
    """(F, 3, 2)."""
    texture: np.ndarray
    """(S, S, 3) uint8."""


@dataclass(frozen=True)
class Thing:
    """In metres, in the mesh file's frame."""

    parts: list[np.ndarray]
    """Point sets (N, 3) whose convex hulls fill the object."""
    points: np.ndarray
    """(N, 3) on its surface; the first few hundred cover it."""
    centre: np.ndarray
    """Of its bounding box."""
    rests: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """The ways in which it may be laid down, as in `find_rests`. Without any it stands upright."""
    skin: Skin | None = None

    @cached_property
    def corners(self) -> np.ndarray:
        """(N, 3) of the convex hull."""
        points = np.vstack(self.parts)
        return points[ConvexHull(points).vertices]

    @cached_property
    def mass(self) -> float:
        """Kilograms, as of a household object of this volume."""
        volume = sum(ConvexHull(part).volume for part in self.parts)
        return float(np.clip(DENSITY * volume, *MASS_RANGE))


@cache
def demo_mug() -> Thing:
    """The mug that ships."""
    mesh = Mug().mesh()
    skin = Skin(
        mesh.triangles, np.zeros((len(mesh.faces), 3, 2)), np.full((2, 2, 3), GLAZE, np.uint8)
    )
    points = trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]
    return Thing(Mug().convex_parts(), points, mesh.bounds.mean(0), skin=skin)
