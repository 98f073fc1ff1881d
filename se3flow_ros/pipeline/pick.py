"""Look, then grasp: everything that the arm is told to do. Imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Protocol

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import invert
from se3flow_ros.grasping.grasp import LIFT, Grasp
from se3flow_ros.pipeline.cell import Cell, CellConfig
from se3flow_ros.robot.arm import Arm
from se3flow_ros.robot.motion import Route
from se3flow_ros.robot.obstacles import Box
from se3flow_ros.robot.panda import HOME
from se3flow_ros.views.view import View

EMPTY_WIDTH = 0.001
VIEWS_TRIED = 4


@dataclass(frozen=True)
class PickConfig:
    """How the arm goes about it."""

    speed: float = 1.0
    """Radians a second that no joint exceeds; the approach and the lift take half of it."""
    force: float = 40.0
    """Newtons of grip."""
    lift: float = LIFT
    """Metres that the hand rises; the object may sag a little in the fingers."""
    hold: float = 2.5
    """Seconds that the object is held before the grasp counts as good."""
    sure: float = 0.95
    """A grasp with this chance is taken at once, with no further view."""
    most_views: int = 3
    """Further views that one grasp may take."""
    least_chance: float = 0.7
    """Grasps with a lower chance are refused, even when no view helps."""

    def __post_init__(self) -> None:
        if not (0 < self.speed <= 2.0 and 0 < self.force <= 70 and self.lift > 0):
            raise Se3FlowError("Give a speed up to 2 rad/s, a force up to 70 N and a lift above 0.")


class Senses(Protocol):
    """Perception and planning, in this process or in other nodes. All is in the base frame."""

    def look(self, name: str) -> Belief:
        """The belief from a frame taken after this call."""
        ...

    def known(self) -> Mapping[str, Belief]:
        """Where each object was last seen."""
        ...

    def obstacles(self) -> np.ndarray:
        """(N, 3) voxels of all else that the camera has seen."""
        ...

    def T_tcp_camera(self) -> np.ndarray:
        """The hand-eye transform."""
        ...

    def rank_views(self, name: str, belief: Belief) -> list[View]:
        """See `ViewPlanner.rank`."""
        ...

    def plan_grasps(self, name: str, belief: Belief) -> list[Grasp]:
        """See `GraspPlanner.plan`."""
        ...


class Picker:
    """Each method blocks until it is done, or raises a `Se3FlowError` whose code says why not."""

    def __init__(
        self,
        arm: Arm,
        senses: Senses,
        cell: CellConfig = CellConfig(),
        config: PickConfig = PickConfig(),
    ) -> None:
        self._arm, self._senses = arm, senses
        self._cell_config, self._config = cell, config
        self._held: tuple[str, Box] | None = None
        self.stop = Event()
        """Set it, from any thread, to stop the arm."""
        self.report: Callable[[str], None] = lambda phase: None
        """Told each phase as it starts."""

    def move_to_view(self, T_base_camera: np.ndarray) -> None:
        """Put the camera's optical frame there."""
        route = self._cell().route_to_view(T_base_camera, self._senses.T_tcp_camera())
        self._follow(route, "that view")

    def move_to_best_view(self, name: str, belief: Belief | None = None) -> list[View]:
        """Go to the first of the planner's views that has a path. Returns that and those after."""
        self.report("planning")
        views = self._senses.rank_views(name, belief or self._senses.look(name))
        cell, mount = self._cell(), self._senses.T_tcp_camera()
        for rank, view in enumerate(views[:VIEWS_TRIED]):
            if route := cell.route_to_view(view.pose, mount):
                self._follow(route, "a view")
                return views[rank:]
        raise Se3FlowError("No path leads to a view that helps.", Code.UNREACHABLE)

    def home(self) -> None:
        """Go to the Panda's ready posture."""
        self._follow(self._cell().route_to_joints(HOME), "the home posture")

    def release(self) -> None:
        """Open the hand where it is."""
        self.report("opening")
        self._arm.open(self.stop)
        self._held = None

    def grasp(self, name: str, look_first: bool, belief: Belief | None = None) -> tuple[Grasp, int]:
        """Lift the object. Returns the grasp, and how many further views were taken.

        A `belief` from where the camera is now spares the first look.
        """
        if self._held is not None:
            raise Se3FlowError(f"The hand holds '{self._held[0]}'. Release it first.", Code.BUSY)
        most, views = self._config.most_views * look_first, 0
        while True:
            if belief is None:
                self.report("looking")
                belief = self._senses.look(name)
            grasps, lack = self._plan(name, belief)
            if (grasps and grasps[0].chance >= self._config.sure) or views == most:
                break
            try:
                self.move_to_best_view(name, belief)
            except Se3FlowError as error:
                if error.code not in (Code.NO_VIEW_HELPS, Code.UNREACHABLE):
                    raise
                lack += f" {error}"
                break
            belief, views = None, views + 1
        if not grasps:
            raise Se3FlowError(lack, Code.NO_GRASP)
        return self.execute(name, belief, grasps), views

    def execute(self, name: str, belief: Belief, grasps: list[Grasp]) -> Grasp:
        """Lift the object by the first of these grasps that has a path, and return it."""
        cell = self._cell({name: belief})
        for grasp in grasps:
            if route := cell.route_to_grasp(name, grasp, self._config.lift):
                break
        else:
            raise Se3FlowError("No path leads to any of the grasps.", Code.UNREACHABLE)

        self._arm.open(self.stop)
        self._follow(route.transit, "the grasp")
        self.report("approaching")
        self._arm.follow(route.approach, self._config.speed / 2, self.stop)
        self.report("closing")
        # From here on a cancel may leave the object in the hand.
        self._held = name, Box.around(invert(grasp.pose) @ belief.samples(), belief.corners)
        self._arm.close(self._config.force, self.stop)
        self._check_hand("The hand closed on nothing.")
        self.report("lifting")
        self._arm.follow(route.lift, self._config.speed / 2, self.stop)
        self.report("holding")
        self._arm.wait(self._config.hold, self.stop)
        self._check_hand("The object slipped out of the hand.")
        return grasp

    def _plan(self, name: str, belief: Belief) -> tuple[list[Grasp], str]:
        """The grasps that are likely enough, and why there are none if so."""
        self.report("planning")
        try:
            grasps = self._senses.plan_grasps(name, belief)
        except Se3FlowError as error:
            if error.code != Code.NO_GRASP:
                raise
            return [], str(error)
        likely = [grasp for grasp in grasps if grasp.chance >= self._config.least_chance]
        return likely, f"The best grasp has a chance of only {grasps[0].chance:.0%}."

    def _cell(self, fresh: Mapping[str, Belief] | None = None) -> Cell:
        beliefs, carried = {**self._senses.known(), **(fresh or {})}, None
        if self._held is not None:
            beliefs.pop(self._held[0], None)
            carried = self._held[1]
        return Cell(
            self._cell_config, self._arm.joints(), beliefs, self._senses.obstacles(), carried
        )

    def _follow(self, route: Route | None, goal: str) -> None:
        if route is None:
            raise Se3FlowError(
                f"No path to {goal} clears the table and the objects.", Code.UNREACHABLE
            )
        self.report("moving")
        for path in route:
            self._arm.follow(path, self._config.speed, self.stop)

    def _check_hand(self, complaint: str) -> None:
        if self._arm.finger_width() < EMPTY_WIDTH:
            self._held = None
            raise Se3FlowError(complaint, Code.EMPTY_HAND)
