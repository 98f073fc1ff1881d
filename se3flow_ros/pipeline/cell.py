"""The arm's surroundings as believed, and the routes through them. Imports no torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import invert, orbit, shift
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.pipeline.unseen import PITCH
from se3flow_ros.robot.limits import MODELS
from se3flow_ros.robot.motion import OBSTACLE_MARGIN, MotionPlanner, Route
from se3flow_ros.robot.obstacles import Box, columns
from se3flow_ros.robot.site import Site

CLOSE_MARGIN = 0.008
"""Metres kept from other objects on the slow, straight way in and out."""
WRIST_REACH = 0.3
"""Metres from the fingertips within which a camera is on the wrist."""


@dataclass(frozen=True)
class CellConfig:
    """The fixed surroundings."""

    table_height: float = 0.0
    """Metres from the arm's base up to the table."""
    robot: str = "panda"
    """`panda` or `fr3`, whose joints have other limits."""
    workspace_low: tuple[float, ...] = (-0.4, -0.75, -1.0)
    """The lowest corner of a box in the base frame, which no part of the arm, the hand or the
    camera leaves."""
    workspace_high: tuple[float, ...] = (0.95, 0.75, 1.2)
    """Its highest corner."""
    unseen_reach: float = 0.12
    """Metres around an object within which space that the camera has not seen is kept out of."""

    def __post_init__(self) -> None:
        if self.robot not in MODELS:
            raise Se3FlowError(f"The robot '{self.robot}' is not one of {', '.join(MODELS)}.")
        low, high = self.workspace_low, self.workspace_high
        if not (len(low) == len(high) == 3 and np.less(low, high).all()):
            raise Se3FlowError("Each corner of the workspace needs x, y and z, the low ones lower.")
        if not (np.abs([*low, *high, self.table_height]) < 10).all():
            raise Se3FlowError("The workspace and the table's height are in metres, below 10.")
        if not 0 <= self.unseen_reach <= 1:
            raise Se3FlowError("The reach of unseen space must be from 0 to 1 m.")

    def check_inside(self, point: np.ndarray, what: str) -> None:
        """Refuse a `point` (3,) that is outside the workspace or well under the table."""
        low = np.maximum(self.workspace_low, [-np.inf, -np.inf, self.table_height - PITCH])
        if not ((low < point) & (point < self.workspace_high)).all():
            raise Se3FlowError(
                f"{what} {point.round(3).tolist()} is outside the workspace, which is above the "
                f"table and between {list(self.workspace_low)} and {list(self.workspace_high)}.",
                Code.UNREACHABLE,
            )


@dataclass(frozen=True)
class Measured:
    """What the camera has found of the cell, in the base frame."""

    obstacles: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """(N, 3) voxels of all but the objects."""
    unseen: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """(N, 3) as `Unseen.tops`."""
    T_tcp_camera: np.ndarray | None = None
    """The hand-eye transform, if there is one."""


@dataclass(frozen=True)
class PickRoute:
    """The motions of one grasp."""

    transit: Route
    approach: np.ndarray
    lift: np.ndarray


class Cell:
    """Routes from the posture `joints` that keep out of the scene and every likely pose.

    The planners' reachability tests and the arm's own motions both come from here, so they agree.
    """

    def __init__(
        self,
        config: CellConfig,
        joints: np.ndarray,
        beliefs: Mapping[str, Belief],
        measured: Measured = Measured(),
        carried: Box | None = None,
    ) -> None:
        self._given = config, joints, beliefs, measured, carried
        self.table_height, self.obstacles = config.table_height, measured.obstacles
        walls = np.array([config.workspace_low, config.workspace_high])
        self._site, mount = Site(MODELS[config.robot], walls), measured.T_tcp_camera
        if mount is not None and np.linalg.norm(mount[:3, 3]) < WRIST_REACH:
            self._site = replace(self._site, T_tcp_camera=mount)
        self._boxes = {name: Box.around(b.samples(), b.corners) for name, b in beliefs.items()}
        self.unseen = _beside(measured.unseen, list(self._boxes.values()), config.unseen_reach)
        """(N, 3) the tops of the unseen columns that are kept out of."""
        solid = columns(self.obstacles, self.table_height)
        self._scene = [*solid, *columns(self.unseen, self.table_height, PITCH)]
        self._planner = self._avoiding([*self._scene, *self._boxes.values()], carried=carried)
        self._sparing: dict[str, MotionPlanner] = {}
        self._joints, self._start, self._escape = joints, joints, []
        if not self._planner.is_free(joints):
            # The hand is still around an object, as after a release or a cancelled approach.
            retreat = self._avoiding(solid, margin=0.0).retreat(joints)
            if retreat is not None:
                self._start, self._escape = retreat[-1], [retreat]

    def trusting(self) -> Cell:
        """The same if all that is unseen were free."""
        return Cell(replace(self._given[0], unseen_reach=0.0), *self._given[1:])

    def check_start(self) -> None:
        """Refuse an arm that stands outside the workspace."""
        if not (self._planner.is_free(self._start) or self._avoiding([]).is_free(self._start)):
            raise Se3FlowError(
                "The arm is not clear of the table and inside the workspace. Guide it there by "
                "hand, or mend cell.table_height, cell.workspace_low and cell.workspace_high.",
                Code.UNREACHABLE,
            )

    def route_to_joints(self, goal: np.ndarray) -> Route | None:
        """A route to a posture."""
        return self._from_here(self._planner.route(self._start, [goal]))

    def route_to_hand(self, T_base_tcp: np.ndarray, straight: bool = False) -> Route | None:
        """A route that puts the hand there, maybe on a `straight` line."""
        if straight:
            line = self._planner.line(self._joints, T_base_tcp)
            return None if line is None else [line]
        postures = self._planner.solutions(T_base_tcp, self._start)
        return self._from_here(self._planner.route(self._start, postures))

    def route_to_view(self, T_base_camera: np.ndarray, T_tcp_camera: np.ndarray) -> Route | None:
        """A route that puts the camera there."""
        return self.route_to_hand(T_base_camera @ invert(T_tcp_camera))

    def route_to_unseen(self, name: str, T_tcp_camera: np.ndarray) -> Route | None:
        """A route to a steep view of the object, from the side where most is unseen."""
        box = self._boxes[name]
        centre, distance = box.pose[:3, 3], 0.3 + float(np.linalg.norm(box.half_size))
        near = self.unseen[np.linalg.norm(self.unseen - centre, axis=1) < distance]
        if not len(near):
            return None
        x, y, _ = (near - centre).mean(0)
        views = (
            orbit(centre, distance, np.arctan2(y, x) + turn, elevation)
            for turn in (0, 0.6, -0.6, 1.2, -1.2, 2.2, -2.2)
            for elevation in (1.15, 1.45)
        )
        return next(filter(None, (self.route_to_view(view, T_tcp_camera) for view in views)), None)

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

    def _avoiding(
        self, boxes: list[Box], carried: Box | None = None, margin: float = OBSTACLE_MARGIN
    ) -> MotionPlanner:
        return MotionPlanner(self.table_height, boxes, carried, margin, self._site)

    def _close_in(
        self, name: str, grasp: Grasp, lift: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if name not in self._sparing:
            others = [box for other, box in self._boxes.items() if other != name]
            self._sparing[name] = self._avoiding([*self._scene, *others], margin=CLOSE_MARGIN)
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


def _beside(tops: np.ndarray, boxes: list[Box], reach: float) -> np.ndarray:
    """The columns within `reach` of a box, but for those that an object itself fills."""
    gaps = np.full(len(tops), np.inf)
    for box in boxes:
        outside = (np.abs(tops - box.pose[:3, 3]) - box.half_size)[:, :2].clip(min=0)
        gaps = np.minimum(gaps, np.linalg.norm(outside, axis=1))
    return tops[(gaps > PITCH / 2) & (gaps < reach)]
