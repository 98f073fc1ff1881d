"""What a robot's driver publishes: its description, joint states and transforms."""

from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.messages import to_transform
from se3flow_ros.robot import panda

Link = tuple[str, str, np.ndarray]


class JointPublisher:
    """With a `T_tcp_camera`, that is published too."""

    def __init__(self, node: BaseNode, T_tcp_camera: np.ndarray | None = None) -> None:
        self._links = panda.Links()
        self._joints = node.output(JointState, "joint_states")
        self._tf = node.output(TFMessage, "/tf", 100)
        description = String(data=panda.urdf("file://"))
        node.output(String, "robot_description", LATCHED).publish(description)
        fixed = self._links.transforms(panda.HOME, 0.0, moving=False)
        if T_tcp_camera is not None:
            fixed.append((panda.TCP_FRAME, panda.CAMERA_FRAME, T_tcp_camera))
        stamp = node.get_clock().now().to_msg()
        node.output(TFMessage, "/tf_static", LATCHED).publish(_tf_message(stamp, fixed))

    def publish(self, stamp: Any, positions: np.ndarray, velocities: np.ndarray) -> None:
        """Each is (9,): the arm's joints, then the fingers."""
        links = self._links.transforms(positions[:7], float(positions[7:].sum()), moving=True)
        self._tf.publish(_tf_message(stamp, links))
        self._joints.publish(
            JointState(
                header=Header(stamp=stamp, frame_id=panda.BASE_FRAME),
                name=[*panda.ARM_JOINTS, *panda.FINGER_JOINTS],
                position=positions.tolist(),
                velocity=velocities.tolist(),
            )
        )


def _tf_message(stamp: Any, links: list[Link]) -> Any:
    return TFMessage(transforms=[to_transform(stamp, *link) for link in links])
