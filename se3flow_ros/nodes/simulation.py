"""The simulated cell on ROS. The arm node steps its physics; the camera node mirrors them."""

import time
from dataclasses import dataclass

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from se3flow_ros.msg import SimState
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.messages import to_transform
from se3flow_ros.robot import panda
from se3flow_ros.sim.arm import TICK, SimArm
from se3flow_ros.sim.world import World

SIM_STATE = "sim/state"
TICKS_PER_STATE = 2


@dataclass(frozen=True)
class SimConfig:
    """The simulated cell."""

    seed: int = 0
    """Decides where the mug and the arm start, and how noisy the camera is."""
    frame_rate: float = 3.0
    """Frames a second from the camera. Without a GPU each takes about a tenth of a second."""


class SimulatedPanda:
    """Runs `arm` in real time and publishes what a robot's driver would."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._world = node, World(node.config("sim", SimConfig).seed)
        self.arm = SimArm(self._world, self._on_tick)
        self._links, self._ticks, self._due = panda.Links(), 0, time.monotonic()
        self._state = node.output(SimState, SIM_STATE)
        self._joints = node.output(JointState, "joint_states")
        self._tf = node.output(TFMessage, "/tf", 100)
        node.output(String, "robot_description", LATCHED).publish(
            String(data=panda.urdf("file://"))
        )
        fixed = self._links.transforms(self.arm.joints(), 0.0, moving=False)
        fixed.append((panda.TCP_FRAME, panda.CAMERA_FRAME, panda.T_TCP_CAMERA))
        node.output(TFMessage, "/tf_static", LATCHED).publish(
            self._tf_message(node.get_clock().now().to_msg(), fixed)
        )

    def _on_tick(self) -> None:
        # After a stall the world carries on from where it was; it does not race to catch up.
        self._due = max(self._due + TICK, time.monotonic() - 5 * TICK)
        time.sleep(max(self._due - time.monotonic(), 0))
        self._ticks += 1
        if self._ticks % TICKS_PER_STATE or self._node.stopping.is_set():
            return
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=panda.BASE_FRAME)
        data, names = self._world.data, [*panda.ARM_JOINTS, *panda.FINGER_JOINTS]
        links = self._links.transforms(self.arm.joints(), self.arm.finger_width(), moving=True)
        self._tf.publish(self._tf_message(header.stamp, links))
        self._joints.publish(
            JointState(
                header=header,
                name=names,
                position=data.qpos[:9].tolist(),
                velocity=data.qvel[:9].tolist(),
            )
        )
        self._state.publish(SimState(header=header, time=data.time, qpos=data.qpos.tolist()))

    @staticmethod
    def _tf_message(stamp: object, links: list[tuple[str, str, np.ndarray]]) -> object:
        return TFMessage(transforms=[to_transform(stamp, *link) for link in links])
