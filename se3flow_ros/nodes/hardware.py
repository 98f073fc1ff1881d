"""The real arm on ROS."""

import time

import numpy as np
from rclpy.duration import Duration

from se3flow_ros.adapters.franka import FrankyArm
from se3flow_ros.adapters.franka_link import FrankaConfig
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.joints import JointPublisher
from se3flow_ros.robot.limits import Limits

PERIOD = 0.02


class RealPanda:
    """A `Driver`. Joint states have the time at which they were heard, and end with the robot's."""

    hardware = True

    def __init__(self, node: BaseNode, limits: Limits) -> None:
        if node.get_parameter("use_sim_time").value:
            raise Se3FlowError("A real arm must not follow a recording. Turn use_sim_time off.")
        self._node, self.arm = node, FrankyArm(node.config("franka", FrankaConfig), limits)
        self.top_speed = self.arm.top_speed
        self._joints, self._published = JointPublisher(node), 0.0
        node.every(PERIOD, self._publish)

    @property
    def hindrance(self) -> str:
        """See `Driver`."""
        return self.arm.hindrance

    def idle(self) -> None:
        """See `Driver`."""
        time.sleep(PERIOD)

    def close(self) -> None:
        """See `Driver`."""
        self.arm.disconnect()

    def _publish(self) -> None:
        if (reading := self.arm.reading).heard > self._published:
            self._published, finger = reading.heard, self.arm.finger_width() / 2
            taken = self._node.get_clock().now() - Duration(
                seconds=time.monotonic() - reading.heard
            )
            positions = np.r_[reading.joints, finger, finger]
            self._joints.publish(taken.to_msg(), positions, np.r_[reading.velocities, 0, 0])
