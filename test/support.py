"""Scenes with known poses, for the tests."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import open3d as o3d
import torch
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from se3flow_ros.belief.belief import Belief, Mode
from se3flow_ros.frames.poses import invert, make_pose, orbit, shift, to_quaternion, transform
from se3flow_ros.objects.mug import Mug
from se3flow_ros.robot import kinematics
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.noise import stereo_depth

STAND_INS = Path(__file__).parent / "stand_ins"


@dataclass
class Sight:
    frame: Frame
    mask: np.ndarray
    T_base_camera: np.ndarray
    T_base_object: np.ndarray

    @property
    def truth(self):
        return invert(self.T_base_camera) @ self.T_base_object

    def save(self, folder):
        """Write the files of `se3flow estimate` and return its arguments."""
        Image.fromarray(self.frame.colour).save(folder / "rgb.png")
        millimetres = np.nan_to_num(self.frame.depth * 1000, posinf=0).round().astype(np.uint16)
        Image.fromarray(millimetres).save(folder / "depth.png")
        Image.fromarray(self.mask).save(folder / "mask.png")
        camera = {"cam_K": self.frame.intrinsics.K.flatten().tolist()}
        (folder / "camera.json").write_text(json.dumps(camera))
        files = {
            "rgb": "rgb.png",
            "depth": "depth.png",
            "camera": "camera.json",
            "mask": "mask.png",
        }
        return {f"--{option}": folder / name for option, name in files.items()}


def yawed(angle):
    return make_pose(Rotation.from_euler("z", angle).as_matrix(), np.zeros(3))


def sight(world, camera, turn=0.0):
    """The wrist camera's view after turning the mug."""
    pose = world.true_pose() @ yawed(turn)
    world.set_state(np.r_[world.data.qpos[:12], np.roll(to_quaternion(pose)[1], 1)])
    frame, mask = camera.grab(), camera.true_mask()
    return Sight(frame, mask, kinematics.forward(world.data.qpos[:7]) @ world.T_tcp_camera, pose)


def errors(poses, truth):
    """Degrees and metres."""
    turn = Rotation.from_matrix(truth[:3, :3].T @ poses[..., :3, :3])
    return np.degrees(turn.magnitude()), np.linalg.norm(poses[..., :3, 3] - truth[:3, 3], axis=-1)


def belief_of(model, poses):
    """Equally likely poses."""
    poses = np.array(poses)
    low, high = (
        (model.points.numpy() + model.centre).min(0),
        (model.points.numpy() + model.centre).max(0),
    )
    corners = np.stack(np.meshgrid(*zip(low, high, strict=True)), -1).reshape(8, 3)
    weights = np.full(len(poses), 1 / len(poses))
    return Belief(
        poses,
        weights,
        (Mode(poses[0], 1.0, np.eye(6)),),
        weights[0],
        corners,
        model.symmetry.moved(np.array(model.centre)),
    )


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def labelled_box():
    """A plain box with one red label, off the middle of one side."""
    box = trimesh.creation.box([0.05, 0.09, 0.14]).subdivide_to_size(0.006)
    x, y, z = box.vertices.T
    label = (x > 0.024) & (np.abs(y - 0.01) < 0.025) & (np.abs(z - 0.03) < 0.025)
    box.visual.vertex_colors = np.where(label[:, None], [200, 30, 30, 255], [200, 190, 160, 255])
    return box


def plain_box():
    return trimesh.creation.box([0.05, 0.09, 0.14])


def bowl():
    profile = [[0, 0], [35, 0], [60, 25], [70, 55], [66, 55], [56, 27], [33, 4], [0, 4]]
    return trimesh.creation.revolve(np.divide(profile, 1000), sections=64)


def on_table(mesh, azimuth=0.5, elevation=0.6, lift=0.0, turn=np.eye(4), seed=0):
    """A view of the mesh, `lift` above a table."""
    pose, camera = (
        standing(mesh, turn, lift),
        orbit(np.array([0.02, 0, lift + 0.04]), 0.55, azimuth, elevation),
    )
    frame, ids = photograph([(mesh, pose)], camera, seed)
    return Sight(frame, ids == 0, camera, pose)


def standing(mesh, turn=np.eye(4), lift=0.0):
    """The pose that puts the turned mesh on the table, over the origin."""
    low, high = mesh.copy().apply_transform(turn).bounds
    return shift(*-(low + high)[:2] / 2, lift - low[2]) @ turn


def photograph(things, camera, seed=0, zoom=1.0):
    """A noisy frame of (mesh, pose) pairs on a table by Open3D's ray casting, and their numbers."""
    scene = o3d.t.geometry.RaycastingScene()
    table = trimesh.creation.box(bounds=[[-3, -3, -1], [3, 3, 0]])
    for part, T in (*things, (table, np.eye(4))):
        scene.add_triangles(
            transform(T, part.vertices).astype(np.float32), part.faces.astype(np.uint32)
        )
    K = np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]]) * [[zoom], [zoom], [1]]
    height, width = int(480 * zoom), int(640 * zoom)
    pixels = np.stack([*np.meshgrid(range(width), range(height)), np.ones((height, width))], -1)
    directions = pixels @ np.linalg.inv(K).T @ camera[:3, :3].T
    hit = scene.cast_rays(
        np.dstack(np.broadcast_arrays(camera[:3, 3], directions)).astype(np.float32)
    )
    ids, colour = hit["geometry_ids"].numpy().copy(), np.full((height, width, 3), 90.0)
    for number, (mesh, _) in enumerate(things):
        faces = hit["primitive_ids"].numpy()[ids == number]
        colour[ids == number] = mesh.visual.face_colors[faces, :3]
    colour *= 0.8 + 0.2 * hit["primitive_normals"].numpy() @ np.array([[0.3], [0.5], [0.8]])
    exact = torch.tensor(hit["t_hit"].numpy().clip(max=5))[None]
    depth = stereo_depth(exact, 0.003, 5, 0.02, torch.Generator().manual_seed(seed))[0].numpy()
    return Frame(colour.astype(np.uint8), depth, Intrinsics(K)), ids


def painted(mesh, colour):
    mesh.visual.face_colors = [*colour, 255]
    return mesh


def blue_cylinder():
    return painted(trimesh.creation.cylinder(0.03, 0.11, 64), (40, 80, 200))


def striped_can():
    """A cylinder whose turn shows only in its paint."""
    can = trimesh.creation.cylinder(0.035, 0.1, 96).subdivide_to_size(0.01)
    x, y, _ = can.triangles_center.T
    stripes = np.random.default_rng(1).integers(30, 230, (12, 3))
    can.visual.face_colors = stripes[(np.arctan2(y, x) % (2 * np.pi) * 6 / np.pi).astype(int)]
    return can


T_MESH_NOCS = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])


def new_mug(scale=1.0):
    """One that the category never saw, in NOCS's frame."""
    mesh = Mug(0.036, 0.041, 0.115).mesh().apply_scale(scale).apply_transform(T_MESH_NOCS.T)
    return mesh.apply_translation(-mesh.bounds.mean(0))
