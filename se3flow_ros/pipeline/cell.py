"""The arm's surroundings as believed, and the routes through them. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.frames.poses import invert, shift
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.robot.motion import Box, MotionPlanner, Route, travel


@dataclass(frozen=True)
class CellConfig:
    """The fixed surroundings."""

    table_height: float = 0.0
    """Metres from the arm's base up to the table."""


@dataclass(frozen=True)
class PickRoute:
    """The motions of one grasp."""

    transit: Route
    approach: np.ndarray
    lift: np.ndarray


class Cell:
    """Routes from the posture `joints` that keep out of every likely pose of every object.

    The planners' reachability tests and the arm's own motions both come from here, so they agree.
    """

    def __init__(
        self,
        config: CellConfig,
        joints: np.ndarray,
        beliefs: Mapping[str, Belief],
        carried: Box | None = None,
    ) -> None:
        self._table = config.table_height
        self._boxes = {name: Box.around(b.samples(), b.corners) for name, b in beliefs.items()}
        self._planner = MotionPlanner(self._table, list(self._boxes.values()), carried)
        self._sparing: dict[str, MotionPlanner] = {}
        self._start, self._escape = joints, []
        if not self._planner.is_free(joints):
            # The hand is still around an object, as after a release or a cancelled approach.
            retreat = MotionPlanner(self._table).retreat(joints)
            if retreat is not None:
                self._start, self._escape = retreat[-1], [retreat]

    def route_to_joints(self, goal: np.ndarray) -> Route | None:
        """A route to a posture."""
        return self._from_here(self._planner.route(self._start, goal))

    def route_to_view(self, T_base_camera: np.ndarray, T_tcp_camera: np.ndarray) -> Route | None:
        """A route that puts the camera there."""
        goal = T_base_camera @ invert(T_tcp_camera)
        return self._from_here(self._planner.route_to_pose(self._start, goal))

    def travel_to_view(self, T_base_camera: np.ndarray, T_tcp_camera: np.ndarray) -> float:
        """The length of that route; infinite if there is none."""
        return travel(self.route_to_view(T_base_camera, T_tcp_camera))

    def route_to_grasp(self, name: str, grasp: Grasp, lift: float) -> PickRoute | None:
        """All of a pick, planned before any of it is done."""
        if name not in self._sparing:
            others = [box for other, box in self._boxes.items() if other != name]
            self._sparing[name] = MotionPlanner(self._table, others)
        close_in = self._sparing[name]
        for posture in self._planner.solutions(grasp.pregrasp, self._start):
            approach = close_in.line(posture, grasp.pose)
            if approach is None:
                continue
            rise = close_in.line(approach[-1], shift(z=lift) @ grasp.pose)
            if rise is not None and (transit := self.route_to_joints(posture)):
                return PickRoute(transit, approach, rise)
        return None

    def _from_here(self, route: Route | None) -> Route | None:
        return None if route is None else self._escape + route
