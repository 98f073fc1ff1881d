"""The pose node's ties to the robot: where the camera is, and what else stands on the table."""

from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.graph import OBSTACLES
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.pipeline.cell import CellConfig
from se3flow_ros.pipeline.surroundings import Surroundings
from se3flow_ros.robot.panda import BASE_FRAME, SKELETON
from se3flow_ros.sensing.frame import Frame

LATENCY = 0.15
"""Seconds before its stamp at which an image may have been exposed."""
STILL = 0.002
"""Metres, and radians."""


class Workspace:
    """Does nothing for a camera that no transform joins to the robot's base."""

    def __init__(self, node: BaseNode, transforms: Transforms) -> None:
        self._transforms = transforms
        self._surroundings = Surroundings(node.config("cell", CellConfig).table_height)
        self._masks: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._output = node.output(PointCloud2, OBSTACLES, LATCHED)

    def camera(self, frame_id: str, stamp: float) -> tuple[np.ndarray, bool] | None:
        """`T_base_camera` at `stamp`, and whether the camera was at rest."""
        if not self._transforms.joins(BASE_FRAME, frame_id):
            return None
        pose = self._transforms.lookup(BASE_FRAME, frame_id, stamp)
        try:
            return pose, _alike(
                pose, self._transforms.lookup(BASE_FRAME, frame_id, stamp - LATENCY)
            )
        except Se3FlowError:
            return pose, False

    def observe(
        self,
        name: str,
        header: Any,
        frame: Frame,
        mask: np.ndarray,
        pose: np.ndarray,
        at_rest: bool,
    ) -> None:
        """Publish the obstacles: all in this frame but the objects and the arm."""
        if not at_rest:
            return
        self._masks = {
            other: entry
            for other, entry in self._masks.items()
            if _alike(entry[1], pose) and entry[0].shape == mask.shape
        }
        self._masks[name] = mask, pose
        links = [link for link in SKELETON if self._transforms.joins(BASE_FRAME, link)]
        skeleton = np.array([self._transforms.lookup(BASE_FRAME, link)[:3, 3] for link in links])
        self._surroundings.update(frame, pose, [mask for mask, _ in self._masks.values()], skeleton)
        self._output.publish(
            messages.to_cloud(
                Header(stamp=header.stamp, frame_id=BASE_FRAME), self._surroundings.points
            )
        )

    def forget(self, name: str) -> None:
        """An object that is no longer followed is an obstacle again."""
        self._masks.pop(name, None)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() < STILL)
