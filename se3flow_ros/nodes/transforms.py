"""`/tf` and `/tf_static`, read into a transform history."""

import threading
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.frames.history import TransformHistory
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.messages import to_transform
from se3flow_ros.robot.panda import TCP_FRAME
from se3flow_ros.sensing.messages import from_transform, seconds

APART = 0.003
"""Metres."""


class Transforms:
    """Safe to ask from any thread."""

    def __init__(self, node: Any, kept: float = 60.0) -> None:
        self._history, self._lock = TransformHistory(kept), threading.Lock()
        static = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.input(TFMessage, "/tf", lambda message: self._add(message, False), 100)
        node.input(TFMessage, "/tf_static", lambda message: self._add(message, True), static)

    def mount(self, node: BaseNode, calibration: HandEye) -> None:
        """Publish a calibration, and allow for its latency."""
        stamp = node.get_clock().now().to_msg()
        link = to_transform(stamp, calibration.parent, calibration.child, calibration.matrix)
        node.output(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))
        self._history.latency = max(self._history.latency, 1.5 * calibration.latency)

    def T_tcp_camera(self, lens: str) -> np.ndarray:
        """The hand-eye transform. It is never assumed."""
        remedy = "Run `se3flow calibrate`, and launch with calibration:=FILE."
        if not self.joins(TCP_FRAME, lens):
            text = f"No transform joins the camera's frame '{lens}' to the hand. {remedy}"
            raise Se3FlowError(text, Code.NOT_READY)
        mount = self.lookup(TCP_FRAME, lens)
        if np.linalg.norm(mount[:2, 3]) < APART:
            text = f"The camera's transform is on the hand's own axis, like a placeholder. {remedy}"
            raise Se3FlowError(text, Code.NOT_READY)
        return mount

    def check_registered(self, colour: str, depth: str) -> None:
        """Refuse depth whose frame is known to be elsewhere than the colour image's."""
        if colour != depth and self.joins(colour, depth):
            gap = np.linalg.norm(self.lookup(colour, depth)[:3, 3])
            if gap > APART:
                raise Se3FlowError(
                    f"Depth is in the frame '{depth}', {1000 * gap:.0f} mm from the colour's "
                    f"'{colour}'. Use the driver's depth that is registered to colour."
                )

    def branch(self, frame: str, trunk: str) -> str:
        """See `TransformHistory`."""
        with self._lock:
            return self._history.branch(frame.lstrip("/"), trunk.lstrip("/"))

    def lookup(self, target: str, source: str, stamp: float | None = None) -> np.ndarray:
        """`T_target_source` at `stamp`, or the newest."""
        with self._lock:
            return self._history.lookup(target.lstrip("/"), source.lstrip("/"), stamp)

    def camera(self, world: str, lens: str, stamp: float) -> tuple[np.ndarray, bool]:
        """See `TransformHistory`."""
        with self._lock:
            return self._history.camera(world.lstrip("/"), lens.lstrip("/"), stamp)

    def joins(self, target: str, source: str) -> bool:
        """Whether the frames are in one tree."""
        with self._lock:
            return self._history.joins(target.lstrip("/"), source.lstrip("/"))

    def _add(self, message: Any, static: bool) -> None:
        with self._lock:
            for link in message.transforms:
                parent, child = link.header.frame_id.lstrip("/"), link.child_frame_id.lstrip("/")
                stamp = None if static else seconds(link.header)
                self._history.add(parent, child, from_transform(link.transform), stamp)
