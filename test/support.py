"""Scenes with known poses, for the tests."""

import json
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from se3flow_ros.belief.belief import Belief, Mode
from se3flow_ros.frames.poses import invert, make_pose, to_quaternion
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sensing.frame import Frame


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
        millimetres = np.nan_to_num(self.frame.depth * 1000).round().astype(np.uint16)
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
    """The wrist camera's view after turning the mug. Only the mug is blue."""
    pose = world.true_mug_pose() @ yawed(turn)
    world.set_state(np.r_[world.data.qpos[:12], np.roll(to_quaternion(pose)[1], 1)])
    frame = camera.grab()
    mask = frame.colour[..., 2] > 2.0 * frame.colour[..., 0]
    return Sight(frame, mask, kinematics.forward(world.data.qpos[:7]) @ panda.T_TCP_CAMERA, pose)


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
    return Belief(poses, weights, (Mode(poses[0], 1.0, np.eye(6)),), weights[0], corners)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()
