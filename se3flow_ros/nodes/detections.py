"""The tracked objects as `vision_msgs/Detection3DArray`, wherever that package is installed."""

import importlib.util
from collections.abc import Mapping
from typing import Any

from geometry_msgs.msg import Vector3

from se3flow_ros.belief.belief import Belief
from se3flow_ros.frames.poses import shift
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import BaseNode

DETECTIONS = "detections"


class Detections:
    """`id` is the object's name, and `class_id` its folder's, which copies share."""

    def __init__(self, node: BaseNode) -> None:
        self._output: Any = None
        if importlib.util.find_spec("vision_msgs"):
            self._types = importlib.import_module("vision_msgs.msg")
            self._output = node.output(self._types.Detection3DArray, DETECTIONS)

    def publish(self, header: Any, beliefs: Mapping[str, Belief], kinds: Mapping[str, str]) -> None:
        """One message for each frame, empty when nothing is tracked."""
        if self._output is not None and self._output.get_subscription_count():
            found = [self._one(header, name, kinds[name], one) for name, one in beliefs.items()]
            self._output.publish(self._types.Detection3DArray(header=header, detections=found))

    def _one(self, header: Any, name: str, kind: str, belief: Belief) -> Any:
        types, (x, y, z) = self._types, belief.size.tolist()
        result = types.ObjectHypothesisWithPose(
            hypothesis=types.ObjectHypothesis(class_id=kind, score=belief.confidence),
            pose=messages.to_mode(belief.modes[0]).pose,
        )
        centre = messages.to_pose(belief.pose @ shift(*belief.corners.mean(0)))
        box = types.BoundingBox3D(center=centre, size=Vector3(x=x, y=y, z=z))
        return types.Detection3D(header=header, results=[result], bbox=box, id=name)
