"""What else stands on the table, for the motion planner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from se3flow_ros.frames.history import STILL
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.graph import OBSTACLES, UNSEEN
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.pipeline.cell import CellConfig
from se3flow_ros.pipeline.surroundings import Surroundings
from se3flow_ros.robot.panda import BASE_FRAME, SKELETON
from se3flow_ros.tracking.report import Report, Shot

PERIOD = 0.5
"""Seconds between two updates from the same place."""
RECENT = 3.0
"""Seconds for which an object's mask holds, while the camera stays where it is."""


class Workspace:
    """Does nothing for a camera that no transform joins to the robot's base."""

    def __init__(self, node: BaseNode, transforms: Transforms) -> None:
        self._transforms = transforms
        self._surroundings = Surroundings(node.config("cell", CellConfig).table_height)
        self._last: tuple[Shot, set[str]] | None = None
        self._latest: dict[str, tuple[Shot, Report]] = {}
        self._output = node.output(PointCloud2, OBSTACLES, LATCHED)
        self._unseen = node.output(PointCloud2, UNSEEN, LATCHED)

    def observe(self, source: Any, shot: Shot, reports: Mapping[str, Report]) -> None:
        """Publish all in this frame but the tracked objects and the arm.

        Call it before the reports go out: a planner then never has a view without its obstacles.
        """
        self._latest |= {name: (shot, report) for name, report in reports.items()}
        # A category is reported with its masks, and so in other frames than the rest.
        self._latest = {
            name: (then, report)
            for name, (then, report) in self._latest.items()
            if abs(shot.stamp - then.stamp) < RECENT and not _moved(then, shot)
        }
        reports = {name: report for name, (_, report) in self._latest.items()}
        settled = {name for name, report in reports.items() if report.mask and report.settled}
        if not (settled and shot.at_rest and self._transforms.joins(BASE_FRAME, source.frame_id)):
            return
        if self._last and settled <= self._last[1]:
            before = self._last[0]
            if not _moved(before, shot) and 0 <= shot.stamp - before.stamp < PERIOD:
                return
        self._last = shot, settled
        links = [link for link in SKELETON if self._transforms.joins(BASE_FRAME, link)]
        skeleton = np.array([self._transforms.lookup(BASE_FRAME, link)[:3, 3] for link in links])
        masks = [report.mask() for report in reports.values() if report.mask]
        self._surroundings.update(shot.frame, shot.camera, masks, skeleton)
        header = Header(stamp=source.stamp, frame_id=BASE_FRAME)
        self._unseen.publish(messages.to_cloud(header, self._surroundings.unseen.tops))
        self._output.publish(messages.to_cloud(header, self._surroundings.points))


def _moved(before: Shot, after: Shot) -> bool:
    return bool(np.abs(after.camera - before.camera).max() > STILL)
