"""Objects as the simulator needs them: convex parts to collide, and a textured mesh to be seen."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import trimesh
from scipy.spatial import ConvexHull, cKDTree

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.pinches import sample_pinches
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.prepared import DEMO_MUG, PreparedObject
from se3flow_ros.storage import ASSETS, Format

PARTS_FORMAT = Format("convex decomposition", 1)
DENSITY = 700.0
MASS_RANGE = (0.03, 0.6)
TEXELS = 16
"""Along each face's own square of the texture."""


@dataclass(frozen=True)
class Thing:
    """In metres, in the mesh file's frame."""

    model: PreparedObject
    parts: list[np.ndarray]
    """Point sets (N, 3) whose convex hulls fill the object."""

    @staticmethod
    def of(model: PreparedObject) -> Thing:
        """A user's object. Splitting it into convex parts takes up to a minute, once."""
        model = model.to("cpu")
        if model.fingerprint == Thing.demo_mug().model.fingerprint:
            return Thing.demo_mug()
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "se3flow_ros"
        path = cache / f"{model.fingerprint}.safetensors"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            PARTS_FORMAT.write(
                path, {f"{i:03d}": part for i, part in enumerate(_decompose(model))}, {}
            )
        return Thing(
            model, [part + model.centre for _, part in sorted(PARTS_FORMAT.read(path)[0].items())]
        )

    @staticmethod
    @functools.cache
    def demo_mug() -> Thing:
        """The mug that ships."""
        return Thing(PreparedObject.load(ASSETS / DEMO_MUG), Mug().convex_parts())

    @property
    def is_demo_mug(self) -> bool:
        """Whether this is the mug that ships."""
        return self is Thing.demo_mug()

    @functools.cached_property
    def corners(self) -> np.ndarray:
        """(N, 3) of the convex hull."""
        points = np.vstack(self.parts)
        return points[ConvexHull(points).vertices]

    @functools.cached_property
    def pinches(self) -> Poses:
        """Some grasps that hold, in the centred frame."""
        return sample_pinches(self.model, 1500, torch.Generator().manual_seed(1))

    @functools.cached_property
    def mass(self) -> float:
        """Kilograms, as of a household object of this volume."""
        return float(
            np.clip(DENSITY * sum(ConvexHull(part).volume for part in self.parts), *MASS_RANGE)
        )

    @functools.cached_property
    def skin(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Triangles (F, 3, 3), their texture coordinates (F, 3, 2), and the (H, W, 3) texture."""
        model = self.model
        triangles = model.vertices[model.faces]
        crosses = torch.linalg.cross(
            triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
        )
        # The renderer shows only the fronts of faces, and a mesh's own winding may be mixed.
        backwards = (
            crosses * model.normals[torch.cdist(triangles.mean(1), model.points).argmin(1)]
        ).sum(1) < 0
        triangles = torch.where(backwards[:, None, None], triangles.flip(1), triangles).numpy()
        side = int(np.ceil(len(triangles) ** 0.5))
        shares = ((np.mgrid[:TEXELS, :TEXELS] - 1.5) / (TEXELS - 4)).clip(0, 1)
        down, across = (shares / np.maximum(shares.sum(0), 1))[..., None]
        first, second, third = triangles.transpose(1, 0, 2)[:, :, None, None]
        places = first + across * (second - first) + down * (third - first)
        colours = model.colours.numpy()[cKDTree(model.points.numpy()).query(places)[1]]
        squares = np.resize(colours, (side, side, TEXELS, TEXELS, 3)).transpose(0, 2, 1, 3, 4)
        corners = (
            np.column_stack(np.divmod(np.arange(len(triangles)), side)[::-1])[:, None] * TEXELS
        )
        uv = (corners + np.array([[2, 2], [TEXELS - 2, 2], [2, TEXELS - 2]])) / (side * TEXELS)
        return (
            triangles + model.centre,
            uv,
            (255 * squares.reshape(side * TEXELS, -1, 3)).astype(np.uint8),
        )


def _decompose(model: PreparedObject) -> list[np.ndarray]:
    points = model.points.numpy()
    hull = ConvexHull(model.vertices.numpy()).equations
    if -(points[:2000] @ hull[:, :3].T + hull[:, 3]).max(1).min() < 0.004:
        return [model.vertices.numpy()]
    import coacd

    coacd.set_log_level("error")
    mesh = trimesh.Trimesh(model.vertices.numpy(), model.faces.numpy())
    mesh.fix_normals()
    parts = coacd.run_coacd(
        coacd.Mesh(mesh.vertices, mesh.faces),
        preprocess_resolution=80,
        resolution=1000,
        mcts_nodes=10,
        mcts_iterations=40,
    )
    return [vertices for vertices, _ in parts]
