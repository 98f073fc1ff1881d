"""Generated mugs: the demo's object, and the grasp flow's training shapes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import trimesh

from se3flow_ros.frames.poses import transform

GLAZE = (46, 112, 190)


@dataclass(frozen=True)
class Mug:
    """Metres. The mug stands on the origin with z up and its handle towards +x.

    The defaults are the demo mug. It is wider than the Panda's hand opens.
    """

    foot_radius: float = 0.039
    rim_radius: float = 0.043
    height: float = 0.1
    wall: float = 0.005
    handle_reach: float = 0.032
    handle_span: float = 0.056
    handle_radius: float = 0.006

    @staticmethod
    def random(rng: np.random.Generator) -> Mug:
        """A mug between an espresso cup and a soup mug."""
        rim, height = rng.uniform(0.032, 0.056), rng.uniform(0.07, 0.125)
        return Mug(
            foot_radius=rim * rng.uniform(0.75, 1.05),
            rim_radius=rim,
            height=height,
            wall=rng.uniform(0.003, 0.007),
            handle_reach=rng.uniform(0.022, 0.04),
            handle_span=height * rng.uniform(0.45, 0.7),
            handle_radius=rng.uniform(0.004, 0.007),
        )

    def mesh(self) -> trimesh.Trimesh:
        """The visible surface, with vertex colours."""
        body = trimesh.creation.revolve(
            np.vstack([[0, 0], self._wall_profile(), [0, self.wall]]), sections=64
        )
        rings = self._handle_rings(16, 12)
        index = np.arange(rings.size // 3).reshape(rings.shape[:2])
        turned = np.roll(index, -1, axis=1)
        quads = np.stack([index[:-1], turned[:-1], turned[1:], index[1:]], -1).reshape(-1, 4)
        handle = trimesh.Trimesh(rings.reshape(-1, 3), trimesh.geometry.triangulate_quads(quads))
        mesh = trimesh.util.concatenate([body, handle])
        mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=[*GLAZE, 255])
        return mesh

    def convex_parts(self, staves: int = 24) -> list[np.ndarray]:
        """Point sets (N, 3) whose convex hulls fill the mug, for contact simulation."""
        section = np.insert(self._wall_profile(), 1, 0.0, axis=1)
        edges = [
            transform(trimesh.transformations.rotation_matrix(angle, [0, 0, 1]), section)
            for angle in np.linspace(0, 2 * np.pi, staves + 1)
        ]
        rings = self._handle_rings(7, 8)
        floor = np.vstack([edge[[0, 3]] for edge in edges])
        # The staves start above the floor, so that one part carries the mug on the table.
        for edge in edges:
            edge[0, 2] = self.wall / 2
        return [
            floor,
            *(np.vstack(edges[i : i + 2]) for i in range(staves)),
            *(rings[i : i + 2].reshape(-1, 3) for i in range(len(rings) - 1)),
        ]

    def _wall_profile(self) -> np.ndarray:
        """(radius, z) up the outside and down the inside."""
        return np.array([
            [self.foot_radius, 0.0],
            [self.rim_radius, self.height],
            [self.rim_radius - self.wall, self.height],
            [self.foot_radius - self.wall, self.wall],
        ])  # fmt: skip

    def _handle_rings(self, count: int, corners: int) -> np.ndarray:
        """(count, corners, 3) cross-sections along a half ellipse that ends inside the wall."""
        along = np.linspace(-np.pi / 2, np.pi / 2, count)
        z = 0.48 * self.height + self.handle_span / 2 * np.sin(along)
        root = np.interp(z, [0, self.height], [self.foot_radius, self.rim_radius]) - self.wall / 2
        spine = np.column_stack([root + self.handle_reach * np.cos(along), np.zeros(count), z])
        outward = np.column_stack([np.cos(along), np.zeros(count), np.sin(along)])
        around = np.linspace(0, 2 * np.pi, corners, endpoint=False)[:, None]
        ring = np.cos(around) * outward[:, None] + np.sin(around) * [0, 1.2, 0]
        return spine[:, None] + self.handle_radius * ring
