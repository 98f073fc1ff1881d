"""The arm's surroundings as believed, and the routes through them. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.frames.poses import invert, shift
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.robot.motion import MotionPlanner, Route
from se3flow_ros.robot.obstacles import Box, columns

CLOSE_MARGIN = 0.008
"""Metres kept from other objects on the slow, straight way in and out."""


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
    """Routes from the posture `joints` that keep out of the scene and every likely pose.

    The planners' reachability tests and the arm's own motions both come from here, so they agree.
    `obstacles` (N, 3) are measured voxels.
    """

    def __init__(
        self,
        config: CellConfig,
        joints: np.ndarray,
        beliefs: Mapping[str, Belief],
        obstacles: np.ndarray,
        carried: Box | None = None,
    ) -> None:
        self.table_height, self.obstacles = config.table_height, obstacles
        self._scene = columns(obstacles, self.table_height)
        self._boxes = {name: Box.around(b.samples(), b.corners) for name, b in beliefs.items()}
        self._planner = MotionPlanner(
            self.table_height, [*self._scene, *self._boxes.values()], carried
        )
        self._sparing: dict[str, MotionPlanner] = {}
        self._start, self._escape = joints, []
        if not self._planner.is_free(joints):
            # The hand is still around an object, as after a release or a cancelled approach.
            retreat = MotionPlanner(self.table_height, self._scene, margin=0.0).retreat(joints)
            if retreat is not None:
                self._start, self._escape = retreat[-1], [retreat]

    def route_to_joints(self, goal: np.ndarray) -> Route | None:
        """A route to a posture."""
        return self._from_here(self._planner.route(self._start, [goal]))

    def route_to_view(self, T_base_camera: np.ndarray, T_tcp_camera: np.ndarray) -> Route | None:
        """A route that puts the camera there."""
        postures = self._planner.solutions(T_base_camera @ invert(T_tcp_camera), self._start)
        return self._from_here(self._planner.route(self._start, postures))

    def travel_to_view(self, T_base_camera: np.ndarray, T_tcp_camera: np.ndarray) -> float:
        """Radians that the busiest joint must turn; infinite if no free posture has that view."""
        postures = self._planner.solutions(
            T_base_camera @ invert(T_tcp_camera), self._start, most=1
        )
        return float(np.abs(postures[0] - self._start).max()) if postures else np.inf

    def can_grasp(self, name: str, grasp: Grasp, lift: float) -> bool:
        """Whether the arm can come in, close and lift."""
        return self._close_in(name, grasp, lift) is not None

    def route_to_grasp(self, name: str, grasp: Grasp, lift: float) -> PickRoute | None:
        """All of a pick, planned before any of it is done."""
        lines = self._close_in(name, grasp, lift)
        transit = lines and self.route_to_joints(lines[0][0])
        return PickRoute(transit, *lines) if lines and transit else None

    def _close_in(
        self, name: str, grasp: Grasp, lift: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if name not in self._sparing:
            others = [box for other, box in self._boxes.items() if other != name]
            self._sparing[name] = MotionPlanner(
                self.table_height, [*self._scene, *others], margin=CLOSE_MARGIN
            )
        planner = self._sparing[name]
        if not planner.solutions(grasp.pose, self._start, most=1):
            return None
        # Between tall neighbours the straight way in starts further back.
        starts = (
            self._planner.solutions(grasp.pregrasp @ shift(z=-back), self._start, most=3)
            for back in (0, 0.1)
        )
        for posture in next(filter(None, starts), []):
            approach = planner.line(posture, grasp.pose)
            if approach is not None:
                rise = planner.line(approach[-1], shift(z=lift) @ grasp.pose)
                if rise is not None:
                    return approach, rise
        return None

    def _from_here(self, route: Route | None) -> Route | None:
        return None if route is None else self._escape + route
