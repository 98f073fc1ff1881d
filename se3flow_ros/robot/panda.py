"""The Panda with its hand and wrist camera, as a MuJoCo model of franka_description's URDF."""

from importlib.metadata import distribution

import mujoco
import numpy as np

from se3flow_ros.frames.poses import invert, make_pose, shift, to_quaternion
from se3flow_ros.robot import hand

BASE_FRAME = "panda_link0"
HAND_FRAME = "panda_hand"
TCP_FRAME = "panda_hand_tcp"
CAMERA_FRAME = "zed_left_camera_optical_frame"
ARM_JOINTS = tuple(f"panda_joint{number}" for number in range(1, 8))
FINGER_JOINTS = ("panda_finger_joint1", "panda_finger_joint2")
FINGERS = ("panda_leftfinger", "panda_rightfinger")
SKELETON = tuple(f"panda_link{number}" for number in range(9))
HOME = np.array([0.0, -0.25, 0.0, -0.75, 0.0, 0.5, 0.25]) * np.pi

T_TCP_CAMERA = make_pose(
    [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    np.add(hand.CAMERA_CENTRE, [0.0, -0.0315, hand.CAMERA_HALF_SIZE[2]]),
)
"""The simulated camera's left lens. A real cell needs its own calibration."""


def urdf(scheme: str = "") -> str:
    """The robot description, with absolute mesh paths behind `scheme`."""
    share = distribution("example-robot-data").locate_file("cmeel.prefix/share")
    text = (share / "example-robot-data/robots/panda_description/urdf/panda.urdf").read_text()
    return text.replace("package://", f"{scheme}{share}/")


def panda_spec(T_tcp_camera: np.ndarray = T_TCP_CAMERA) -> mujoco.MjSpec:
    """The robot alone. Its first nine joints are the arm's and the fingers'.

    The camera's body is a ZED Mini's, with its left lens at `T_tcp_camera`.
    """
    options = '<mujoco><compiler fusestatic="false" strippath="false"/></mujoco>'
    spec = mujoco.MjSpec.from_string(urdf().replace("</robot>", options + "</robot>"))
    spec.compiler.discardvisual = False
    for geom in spec.geoms:
        geom.rgba = [0.92, 0.92, 0.9, 1]
    position, xyzw = to_quaternion(T_tcp_camera @ invert(T_TCP_CAMERA) @ shift(*hand.CAMERA_CENTRE))
    spec.body(TCP_FRAME).add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=position,
        quat=np.roll(xyzw, 1),
        size=hand.CAMERA_HALF_SIZE,
        rgba=[0.1, 0.1, 0.1, 1],
    )
    # The convex hulls of these pairs overlap though the parts cannot touch.
    for first, second in (("panda_link0", "panda_link1"), FINGERS):
        spec.add_exclude(bodyname1=first, bodyname2=second)
    return spec


class Links:
    """Forward kinematics of every link, for `/tf`."""

    def __init__(self) -> None:
        self._model = panda_spec().compile()
        self._data = mujoco.MjData(self._model)

    def transforms(
        self, joints: np.ndarray, finger_width: float, moving: bool
    ) -> list[tuple[str, str, np.ndarray]]:
        """(parent, child, `T_parent_child`) for the links with a joint, or for the fixed ones."""
        model, data = self._model, self._data
        data.qpos[:] = [*joints, finger_width / 2, finger_width / 2]
        mujoco.mj_kinematics(model, data)
        Ts = make_pose(data.xmat.reshape(-1, 3, 3), data.xpos)
        relative = invert(Ts[model.body_parentid]) @ Ts
        return [
            (model.body(parent).name, model.body(child).name, relative[child])
            for child, parent in enumerate(model.body_parentid)
            if parent > 0 and (model.body_jntnum[child] > 0) == moving
        ]

    def skeleton(self, joints: np.ndarray) -> np.ndarray:
        """(N, 3) the origins of the `SKELETON` frames."""
        self._data.qpos[:7] = joints
        mujoco.mj_kinematics(self._model, self._data)
        return np.array([self._data.body(frame).xpos for frame in SKELETON])
