"""The rendered benchmark's objects: scanned models from BOP folders, and a few generated ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import trimesh

from se3flow_ros.objects.mug import Mug

LMO, GENERATED = 100, 200
"""Added to the numbers of these objects, to keep them apart from YCB-Video's."""
MUGS = (14, GENERATED + 1)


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
    (out / "models_info.json").write_text(json.dumps(info))
    return info


def on_handle(mesh, points):
    """Which `points` of an upright mug lie on its handle, which points along +x."""
    low, high = mesh.bounds
    radius = (high[1] - low[1]) / 2
    return np.hypot(points[:, 0] - low[0] - radius, points[:, 1] - low[1] - radius) > radius + 0.003
