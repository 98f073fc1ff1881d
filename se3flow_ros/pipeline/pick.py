"""Look, then grasp: everything that the arm is told to do. Imports no torch."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Protocol

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, NotFound, Se3FlowError
from se3flow_ros.frames.poses import invert
from se3flow_ros.grasping.grasp import LIFT, Grasp
from se3flow_ros.pipeline.cell import Cell, CellConfig, Measured
from se3flow_ros.robot.arm import Arm
from se3flow_ros.robot.hand import EMPTY_WIDTH
from se3flow_ros.robot.motion import Route
from se3flow_ros.robot.obstacles import Box
from se3flow_ros.robot.panda import HOME
from se3flow_ros.views.view import View

VIEWS_TRIED = 4
MOST_FORCE = 70.0
MOVED = 0.04
"""Metres by which the object may seem to shift while the arm travels to it."""


@dataclass(frozen=True)
class PickConfig:
    """How the arm goes about it."""

    speed: float = 1.0
    """Radians a second that no joint exceeds; the approach and the lift take half of it."""
    force: float = 40.0
    """Newtons of grip."""
    forces: tuple[str, ...] = ()
    """The grip for particular objects, as `NAME=NEWTONS`."""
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
        if not (0 < self.speed <= 2.0 and 0 < self.force <= MOST_FORCE and 0 < self.lift < 1):
            raise Se3FlowError(
                "Give a speed up to 2 rad/s, a force up to 70 N and a lift up to 1 m."
            )
        self.force_for("")

    def force_for(self, name: str) -> float:
        """Newtons of grip for an object."""
        forces = {}
        for entry in self.forces:
            key, _, value = entry.partition("=")
            if not (re.fullmatch(r"\s*\d+\.?\d*\s*", value) and 0 < float(value) <= MOST_FORCE):
                raise Se3FlowError(f"Write the grip '{entry}' as NAME=NEWTONS, up to 70.")
            forces[key.strip()] = float(value)
        return forces.get(name, self.force)


class Senses(Protocol):
    """Perception and planning, in this process or in other nodes. All is in the base frame."""

    def look(self, name: str) -> Belief:
        """The belief from a frame taken after this call."""
        ...

    def known(self) -> Mapping[str, Belief]:
        """Where each object was last seen."""
        ...

    def measured(self) -> Measured:
        """All else that the camera has seen, and what it has not."""
        ...

    def T_tcp_camera(self) -> np.ndarray:
        """The hand-eye transform. Raises if there is none."""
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
        self.show: Callable[[Route], None] = lambda route: None
        """Shown each motion before it starts."""
        self.dry_run = False
        """If set, a method plans and shows its first motion, or a whole pick, and moves nothing."""

    def move_hand(self, T_base_tcp: np.ndarray, straight: bool = False) -> None:
        """Put the grasp frame there."""
        cell = self._cell(T_base_tcp)
        self._follow(cell.route_to_hand(T_base_tcp, straight), "that pose")

    def move_to_view(self, T_base_camera: np.ndarray) -> None:
        """Put the camera's optical frame there."""
        mount = self._senses.T_tcp_camera()
        self._follow(self._cell(T_base_camera).route_to_view(T_base_camera, mount), "that view")

    def move_to_best_view(self, name: str, belief: Belief | None = None) -> list[View]:
        """Go to the first of the planner's views that has a path. Returns that and those after."""
        self.report("planning")
        mount = self._senses.T_tcp_camera()
        views = self._senses.rank_views(name, belief or self._senses.look(name))
        cell = self._cell()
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

    def grasp(
        self, name: str, look_first: bool, belief: Belief | None = None, force: float = 0.0
    ) -> tuple[Grasp | None, int]:
        """Lift the object. Returns the grasp, and how many further views were taken.

        A `belief` from where the camera is now spares the first look. A dry run that needs
        another view has no grasp.
        """
        if self._held is not None or self._arm.holding():
            held = f"'{self._held[0]}'" if self._held else "something"
            raise Se3FlowError(f"The hand holds {held}. Release it first.", Code.BUSY)
        if not 0 <= force <= MOST_FORCE:
            raise Se3FlowError(f"Give a force up to {MOST_FORCE:.0f} N, or 0 for the usual one.")
        self._senses.T_tcp_camera()
        most, views = self._config.most_views * look_first, 0
        while True:
            if belief is None:
                self.report("looking")
                belief = self._senses.look(name)
            grasps, lack = self._plan(name, belief)
            if (grasps and grasps[0].chance >= self._config.sure) or views == most:
                break
            try:
                self._look_again(name, belief, lack.code)
            except Se3FlowError as error:
                if error.code not in (Code.NO_VIEW_HELPS, Code.UNREACHABLE):
                    raise
                lack = Se3FlowError(f"{lack} {error}", lack.code)
                break
            belief, views = None, views + 1
            if self.dry_run:
                return None, views
        if not grasps:
            raise lack
        return self.execute(name, belief, grasps, force), views

    def execute(self, name: str, belief: Belief, grasps: list[Grasp], force: float = 0.0) -> Grasp:
        """Lift the object by the first of these grasps that has a path, and return it."""
        cell, last_seen = self._cell(fresh={name: belief}), self._senses.known().get(name)
        for grasp in grasps:
            if route := cell.route_to_grasp(name, grasp, self._config.lift):
                break
        else:
            raise Se3FlowError("No path leads to any of the grasps.", Code.UNREACHABLE)
        self.show([*route.transit, route.approach, route.lift])
        if self.dry_run:
            return grasp

        self.report("opening")
        self._arm.open(self.stop)
        self._travel(route.transit)
        now = self._senses.known().get(name)
        if last_seen and now and np.linalg.norm(now.centre - last_seen.centre) > MOVED:
            raise NotFound(f"'{name}' has moved since the grasp was planned.")
        self.report("approaching")
        self._arm.follow(route.approach, self._config.speed / 2, self.stop)
        self.report("closing")
        # From here on a cancel may leave the object in the hand.
        self._held = name, Box.around(invert(grasp.pose) @ belief.samples(), belief.corners)
        self._arm.close(force or self._config.force_for(name), self.stop)
        self._check_hand("The hand closed on nothing.")
        self.report("lifting")
        self._arm.follow(route.lift, self._config.speed / 2, self.stop)
        self.report("holding")
        self._arm.wait(self._config.hold, self.stop)
        self._check_hand("The object slipped out of the hand.")
        return grasp

    def _plan(self, name: str, belief: Belief) -> tuple[list[Grasp], Se3FlowError]:
        """The grasps that are likely enough, and why there are none if so."""
        self.report("planning")
        self._cell_config.check_inside(belief.centre, f"The object '{name}' at")
        try:
            grasps = self._senses.plan_grasps(name, belief)
        except Se3FlowError as error:
            if error.code not in (Code.NO_GRASP, Code.UNSEEN):
                raise
            return [], error
        likely = [grasp for grasp in grasps if grasp.chance >= self._config.least_chance]
        lack = f"The best grasp has a chance of only {grasps[0].chance:.0%}."
        return likely, Se3FlowError(lack, Code.NO_GRASP)

    def _look_again(self, name: str, belief: Belief, lack: Code) -> None:
        if lack == Code.UNSEEN:
            route = self._cell(fresh={name: belief}).route_to_unseen(
                name, self._senses.T_tcp_camera()
            )
            self._follow(route, "a view of that side")
        else:
            self.move_to_best_view(name, belief)

    def _cell(
        self, target: np.ndarray | None = None, fresh: Mapping[str, Belief] | None = None
    ) -> Cell:
        if target is not None:
            self._cell_config.check_inside(target[:3, 3], "The target")
        beliefs, carried = {**self._senses.known(), **(fresh or {})}, None
        if self._held is not None:
            beliefs.pop(self._held[0], None)
            carried = self._held[1]
        cell = Cell(
            self._cell_config, self._arm.joints(), beliefs, self._senses.measured(), carried
        )
        cell.check_start()
        return cell

    def _follow(self, route: Route | None, goal: str) -> None:
        if route is None:
            raise Se3FlowError(
                f"No path to {goal} clears the table and the objects inside the workspace.",
                Code.UNREACHABLE,
            )
        self.show(route)
        if not self.dry_run:
            self._travel(route)

    def _travel(self, route: Route) -> None:
        self.report("moving")
        for path in route:
            self._arm.follow(path, self._config.speed, self.stop)

    def _check_hand(self, complaint: str) -> None:
        if self._arm.finger_width() < EMPTY_WIDTH:
            self._held = None
            raise Se3FlowError(complaint, Code.EMPTY_HAND)
