"""A user's prepared object, made into a thing for the simulator."""

import os
from pathlib import Path

import numpy as np
import torch
import trimesh
from scipy.spatial import ConvexHull, cKDTree

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import clear_of_table, close_hand
from se3flow_ros.grasping.pinches import sample_pinches
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.rests import resting_pose
from se3flow_ros.sim.things import Skin, Thing
from se3flow_ros.storage import Format

PARTS_FORMAT = Format("convex decomposition", 1)
FINGER_ROOM = 0.005
"""Metres beside each finger; with less, hand-eye error alone decides the grasp."""
TEXELS = 16
"""Along each face's own square of the texture."""


def thing_of(model: PreparedObject, parts: list[np.ndarray] | None = None) -> Thing:
    """Without `parts`, the object is split into convex ones: up to a minute, and then cached."""
    model = model.to("cpu")
    points, centre = model.points.double().numpy() + model.centre, np.array(model.centre)
    return Thing(parts or _parts(model), points, centre, _graspable_rests(model), _skin(model))


def _graspable_rests(model: PreparedObject) -> np.ndarray:
    """The rests in which the hand can come down on the object; all of them if there is none."""
    pinches, rests = (
        sample_pinches(model, 1500, torch.Generator().manual_seed(1)),
        model.rests.numpy(),
    )

    def admits(rest: np.ndarray) -> bool:
        lying = Poses.from_numpy(resting_pose(rest, 0.0), model.device)
        grasps, clear = clear_of_table(lying @ pinches, 0.0)
        grasps = grasps[clear & (grasps.R[:, 2, 2] < -0.7)][:32]
        if not len(grasps):
            return False
        contact = close_hand(model, lying.inverse() @ grasps)
        return int((contact.holds & (contact.finger_room > FINGER_ROOM)).sum()) >= 3

    admitted = np.array([admits(rest) for rest in rests])
    return rests[admitted] if admitted.any() else rests


def _parts(model: PreparedObject) -> list[np.ndarray]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "se3flow_ros"
    path = cache / f"{model.fingerprint}.safetensors"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        PARTS_FORMAT.write(path, {f"{i:03d}": part for i, part in enumerate(_decompose(model))}, {})
    return [part + model.centre for _, part in sorted(PARTS_FORMAT.read(path)[0].items())]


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


def _skin(model: PreparedObject) -> Skin:
    triangles = model.vertices[model.faces].numpy()
    side = int(np.ceil(len(triangles) ** 0.5))
    shares = ((np.mgrid[:TEXELS, :TEXELS] - 1.5) / (TEXELS - 4)).clip(0, 1)
    down, across = (shares / np.maximum(shares.sum(0), 1))[..., None]
    first, second, third = triangles.transpose(1, 0, 2)[:, :, None, None]
    places = first + across * (second - first) + down * (third - first)
    colours = model.colours.numpy()[cKDTree(model.points.numpy()).query(places)[1]]
    squares = np.resize(colours, (side, side, TEXELS, TEXELS, 3)).transpose(0, 2, 1, 3, 4)
    corners = np.column_stack(np.divmod(np.arange(len(triangles)), side)[::-1])[:, None] * TEXELS
    uv = (corners + np.array([[2, 2], [TEXELS - 2, 2], [2, TEXELS - 2]])) / (side * TEXELS)
    triangles, texture = triangles + model.centre, squares.reshape(side * TEXELS, -1, 3)
    # The renderer shows only the fronts of faces, and a mesh's own winding may be mixed.
    triangles, uv = (np.concatenate([corners, corners[:, ::-1]]) for corners in (triangles, uv))
    return Skin(triangles, uv, (255 * texture).astype(np.uint8))
