"""From a mesh to a prepared object. Open3D does the geometry."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import open3d as o3d
import torch
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import colour
from se3flow_ros.objects.mesh import surface_colours
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.rests import find_rests
from se3flow_ros.objects.symmetry import find_symmetry


@dataclass(frozen=True)
class OnboardConfig:
    """Resolution of a prepared object. Indices are stored in 16 bits, which bounds `points`."""

    points: int = 30_000
    faces: int = 1_600
    cells: int = 80
    """Along the longest side of the grid."""
    margin: float = 0.12
    """Room in the grid on each side of the object, in diameters."""


def onboard(
    parts: list[trimesh.Trimesh], symmetry: Symmetry | list[str] | None = None
) -> PreparedObject:
    """Prepare an object from mesh parts in metres. The same mesh always gives the same result.

    A `symmetry`, in the mesh's frame or in the words of `Symmetry.parse`, replaces the one found.
    """
    model = prepare_surface(parts)
    if isinstance(symmetry, list):
        symmetry = Symmetry.parse(symmetry, model.points.mean(0).numpy() + model.centre)
    given = symmetry and symmetry.moved(np.negative(model.centre))
    symmetry, lookalikes = find_symmetry(model, given)
    return replace(model, symmetry=symmetry, lookalikes=torch.tensor(lookalikes.numpy()).float())


def prepare_surface(
    parts: list[trimesh.Trimesh], config: OnboardConfig = OnboardConfig()
) -> PreparedObject:
    """All of a prepared object but its symmetry."""
    triangles = np.concatenate([part.triangles for part in parts])
    centre = (triangles.min((0, 1)) + triangles.max((0, 1))) / 2
    triangles = triangles - centre
    mesh = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(triangles.reshape(-1, 3)),
        o3d.utility.Vector3iVector(np.arange(triangles.size // 3, dtype=np.int32).reshape(-1, 3)),
    )
    mesh.remove_duplicated_vertices().remove_degenerate_triangles()
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(o3d.t.geometry.TriangleMesh.from_legacy(mesh))
    coarse = mesh.simplify_quadric_decimation(config.faces).remove_unreferenced_vertices()
    vertices = np.asarray(coarse.vertices)
    diameter = float(pdist(vertices).max())

    rng = np.random.default_rng(0)
    points, normals, colours = _sample_surface(parts, config.points, rng)
    points -= centre
    side = _open_side(scene, points, normals, diameter, rng)
    outer = side != 0
    points, normals, colours = points[outer], (normals * side[:, None])[outer], colours[outer]
    order = _even_order(points)
    points, normals, colours = points[order], normals[order], colours[order]

    inside = points - 1e-4 * diameter * normals
    thickness = np.nan_to_num(_cast(scene, inside, -normals), posinf=0.0)
    extent = np.ptp(triangles, axis=(0, 1)) + 2 * config.margin * diameter
    cell = float(extent.max() / config.cells)
    axes = [(np.arange(n) - (n - 1) / 2) * cell for n in np.ceil(extent / cell).astype(int)]
    cells = np.stack(np.meshgrid(*axes, indexing="ij"), -1).astype(np.float32)
    on_surface = scene.compute_closest_points(o3d.core.Tensor(cells))["points"].numpy()
    tree, rgb = cKDTree(points), np.nan_to_num(colours, nan=0.5)
    return PreparedObject(
        vertices=torch.tensor(vertices, dtype=torch.float32),
        faces=torch.tensor(np.asarray(coarse.triangles), dtype=torch.int32),
        points=torch.tensor(points, dtype=torch.float32),
        normals=torch.tensor(normals, dtype=torch.float32),
        colours=torch.tensor(rgb, dtype=torch.float32),
        tones=colour.tones(
            torch.tensor(_blurred(tree, normals, rgb, colour.BLUR * diameter)).float()
        ),
        rests=torch.tensor(find_rests(points, diameter), dtype=torch.float32),
        symmetry=Symmetry(),
        lookalikes=torch.zeros(0, 4, 4),
        across=torch.tensor(tree.query(inside - thickness[:, None] * normals)[1]).int(),
        grid=torch.tensor(tree.query(on_surface, workers=-1)[1]).int(),
        cell=cell,
        centre=centre.tolist(),
        diameter=diameter,
        area=float(mesh.get_surface_area() * outer.mean()),
        has_colour=bool(np.isfinite(colours).any()),
        fingerprint=hashlib.sha256(np.round(triangles * 1e5).astype("<i4").tobytes()).hexdigest(),
    )


def _sample_surface(
    parts: list[trimesh.Trimesh], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points spread by area, with their faces' normals and their colours."""
    areas = np.array([part.area for part in parts])
    samples = []
    for part, share in zip(parts, rng.multinomial(count, areas / areas.sum()), strict=True):
        faces = rng.choice(len(part.faces), share, p=part.area_faces / part.area)
        shares = rng.dirichlet(np.ones(3), share)
        points = (shares[..., None] * part.triangles[faces]).sum(1)
        samples.append((points, part.face_normals[faces], surface_colours(part, faces, shares)))
    points, normals, colours = (np.concatenate(column) for column in zip(*samples, strict=True))
    return points, normals, colours


def _blurred(tree: cKDTree, normals: np.ndarray, colours: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur over the surface that does not reach through thin walls."""
    gaps, near = tree.query(tree.data, min(64, tree.n), workers=-1)
    weights = np.exp(-((gaps / sigma) ** 2) / 2) * (
        (normals[near] @ normals[..., None])[..., 0] > -0.2
    )
    return (weights[:, None] @ colours[near])[:, 0] / weights.sum(1, keepdims=True)


def _open_side(
    scene: o3d.t.geometry.RaycastingScene,
    points: np.ndarray,
    normals: np.ndarray,
    diameter: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """+1 or -1 for the side of each point that sees more sky, and 0 for a buried point.

    Unlike winding, this holds for flipped faces, holes and overlapping parts.
    """
    directions = rng.normal(size=(len(points), 24, 3))
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    directions += 1.01 * normals[:, None]
    front, back = (
        np.isinf(
            _cast(scene, (points + sign * 1e-4 * diameter * normals)[:, None], sign * directions)
        )
        for sign in (1, -1)
    )
    return np.where(front.sum(1) >= back.sum(1), 1, -1) * (front | back).any(1)


def _cast(
    scene: o3d.t.geometry.RaycastingScene, origins: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    rays = np.concatenate(np.broadcast_arrays(origins, directions), -1).astype(np.float32)
    return scene.cast_rays(o3d.core.Tensor(rays))["t_hit"].numpy()


def _even_order(points: np.ndarray, leading: int = 4096) -> np.ndarray:
    """An order that starts with farthest-point samples, so that `points[:n]` has no gaps."""
    columns = points.T.astype(np.float32).copy()
    gap = np.full(len(points), np.inf, np.float32)
    chosen = [0]
    for _ in range(min(leading, len(points)) - 1):
        np.minimum(gap, np.square(columns - columns[:, chosen[-1], None]).sum(0), out=gap)
        chosen.append(int(gap.argmax()))
    return np.r_[chosen, np.setdiff1d(np.arange(len(points)), chosen)]
