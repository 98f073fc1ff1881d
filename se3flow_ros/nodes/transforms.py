"""`/tf` and `/tf_static`, read into a transform history."""

import threading
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from se3flow_ros.frames.history import TransformHistory
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.sensing.messages import from_transform, seconds


class Transforms:
    """Safe to ask from any thread."""

    def __init__(self, node: BaseNode) -> None:
        self._history, self._lock = TransformHistory(), threading.Lock()
        static = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.input(TFMessage, "/tf", lambda message: self._add(message, False), 100)
        node.input(TFMessage, "/tf_static", lambda message: self._add(message, True), static)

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
