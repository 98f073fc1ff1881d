"""Look, then grasp: everything that the arm is told to do. Imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Protocol

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import invert
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.pipeline.cell import Cell, CellConfig
from se3flow_ros.robot.arm import Arm
from se3flow_ros.robot.motion import Box, Route
from se3flow_ros.robot.panda import HOME
from se3flow_ros.views.view import View

EMPTY_WIDTH = 0.001


@dataclass(frozen=True)
class PickConfig:
    """How the arm goes about it."""

    speed: float = 1.0
    """Radians a second that no joint exceeds; the approach and the lift take half of it."""
    force: float = 40.0
    """Newtons of grip."""
    lift: float = 0.13
    """Metres that the hand rises; the object may sag a little in the fingers."""
    hold: float = 2.5
    """Seconds that the object is held before the grasp counts as good."""
    sure: float = 0.9
    """The confidence at which looking ends."""
    most_views: int = 3
    """Further views that one grasp may take."""
    least_chance: float = 0.8
    """Grasps with a lower chance are not tried."""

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

    def T_tcp_camera(self) -> np.ndarray:
        """The hand-eye transform."""
        ...

    def rank_views(self, name: str, belief: Belief) -> list[View]:
        """See `views.planner.rank_views`."""
        ...

    def plan_grasps(self, name: str, belief: Belief) -> list[Grasp]:
        """See `grasping.planner.plan_grasps`."""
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

    def move_to_best_view(self, name: str, belief: Belief | None = None) -> None:
        """Go where the view planner says."""
        self.report("planning")
        belief = belief or self._senses.look(name)
        self.move_to_view(self._senses.rank_views(name, belief)[0].pose)

    def home(self) -> None:
        """Go to the Panda's ready posture."""
        self._follow(self._cell().route_to_joints(HOME), "the home posture")

    def release(self) -> None:
        """Open the hand where it is."""
        self.report("opening")
        self._arm.open(self.stop)
        self._held = None

    def grasp(self, name: str, look_first: bool) -> tuple[Grasp, int]:
        """Lift the object. Returns the grasp, and how many further views were taken."""
        if self._held is not None:
            raise Se3FlowError(f"The hand holds '{self._held[0]}'. Release it first.", Code.BUSY)
        self.report("looking")
        belief, views = self._senses.look(name), 0
        while (
            look_first and belief.confidence < self._config.sure and views < self._config.most_views
        ):
            try:
                self.move_to_best_view(name, belief)
            except Se3FlowError as error:
                if error.code not in (Code.NO_VIEW_HELPS, Code.UNREACHABLE):
                    raise
                break
            self.report("looking")
            belief, views = self._senses.look(name), views + 1

        self.report("planning")
        grasps = self._senses.plan_grasps(name, belief)
        likely = [grasp for grasp in grasps if grasp.chance >= self._config.least_chance]
        if not likely:
            raise Se3FlowError(
                f"The best grasp has a chance of only {max(g.chance for g in grasps):.0%}. "
                "Look from another side first.",
                Code.NO_GRASP,
            )
        cell = self._cell({name: belief})
        for grasp in likely:
            if route := cell.route_to_grasp(name, grasp, self._config.lift):
                break
        else:
            raise Se3FlowError("The arm reaches none of the grasps.", Code.UNREACHABLE)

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
        return grasp, views

    def _cell(self, fresh: Mapping[str, Belief] | None = None) -> Cell:
        beliefs, carried = {**self._senses.known(), **(fresh or {})}, None
        if self._held is not None:
            beliefs.pop(self._held[0], None)
            carried = self._held[1]
        return Cell(self._cell_config, self._arm.joints(), beliefs, carried)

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
