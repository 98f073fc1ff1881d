"""The rendered benchmark's objects: scanned models from BOP folders, and a few generated ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import trimesh

from se3flow_ros.objects.mesh import read_mesh, surface_colours
from se3flow_ros.objects.mug import Mug

LMO, GENERATED, SCANNED = 100, 200, 300
"""Added to the numbers of these objects, to keep them apart from YCB-Video's."""
MUGS = (14, GENERATED + 1, *range(SCANNED + 1, SCANNED + 4))
"""Each has z up and its handle towards +x. The scanned ones are drawn only when asked for."""


def held_out(number):
    """Every third object is never used in tuning."""
    return number % 3 == 0


def gather_models(data: Path, out: Path):
    """Fill a BOP `models` folder from `data/ycbv` and `data/lmo`. Returns its models_info."""
    out.mkdir(parents=True, exist_ok=True)
    info = {}
    for name, offset in (("ycbv", 0), ("lmo", LMO)):
        folder = data / name / "models"
        for number, facts in json.loads((folder / "models_info.json").read_text()).items():
            info[int(number) + offset] = facts
            for file in folder.glob(f"obj_{int(number):06d}.*"):
                shutil.copyfile(file, out / f"obj_{int(number) + offset:06d}{file.suffix}")
    half_turns = [np.diag([*signs, 1]).flatten().tolist() for signs in 2 * np.eye(3) - 1]
    spin = {"symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}]}
    bowl = np.array([[0, 0], [35, 0], [60, 25], [70, 55], [66, 55], [56, 27], [33, 4], [0, 4]])
    generated = [
        (Mug().mesh().apply_scale(1000), (46, 112, 190), {}),
        (trimesh.creation.box([50, 90, 140]), (190, 150, 100), {"symmetries_discrete": half_turns}),
        (trimesh.creation.revolve(bowl, sections=96), (225, 225, 215), spin),
        (
            trimesh.creation.cylinder(30, 110, 96),
            (60, 150, 90),
            spin | {"symmetries_discrete": half_turns[:1]},
        ),
    ]
    for number, (mesh, colour, facts) in enumerate(generated, GENERATED + 1):
        mesh.apply_translation(-mesh.bounds.mean(0))
        mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=[*colour, 255])
        mesh.export(out / f"obj_{number:06d}.ply")
        info[number] = facts
    for number, path in enumerate(sorted((data / "meshes").rglob("*.obj")), SCANNED + 1):
        scanned_mug(path, number).export(out / f"obj_{number:06d}.ply")
        info[number] = {}
    (out / "models_info.json").write_text(json.dumps(info))
    return info


def scanned_mug(path, number):
    """In millimetres, with its handle turned towards +x. One without a texture gets a glaze."""
    [mesh] = read_mesh(path, "m")
    colours = surface_colours(
        mesh, np.arange(len(mesh.faces)), np.full((len(mesh.faces), 3), 1 / 3)
    )
    glaze = np.random.default_rng(number).uniform(0.4, 0.9, 3)
    mesh = trimesh.Trimesh(1000 * mesh.vertices, mesh.faces)
    mesh.visual.face_colors = (255 * np.where(np.isnan(colours), glaze, colours)).astype(np.uint8)
    x, y, z = mesh.vertices.T
    rim = z > z.max() - 3
    axis = np.linalg.lstsq(np.column_stack([2 * x, 2 * y, z * 0 + 1])[rim], (x * x + y * y)[rim])[0]
    spokes = mesh.vertices[:, :2] - axis[:2]
    reach = np.linalg.norm(spokes, axis=1)
    u, v = spokes[reach > reach.max() - 10].mean(0)
    mesh.apply_transform(trimesh.transformations.rotation_matrix(-np.arctan2(v, u), [0, 0, 1]))
    return mesh.apply_translation(-mesh.bounds.mean(0))


def on_handle(mesh, points):
    """Which `points` of an upright mug lie on its handle, which points along +x."""
    low, high = mesh.bounds
    radius = (high[1] - low[1]) / 2
    return np.hypot(points[:, 0] - low[0] - radius, points[:, 1] - low[1] - radius) > radius + 0.003
