"""Paths that clear the table, the objects and the arm itself, inside the workspace."""

from collections.abc import Sequence
from itertools import pairwise

import mujoco
import numpy as np

from se3flow_ros.frames.poses import shift, to_quaternion
from se3flow_ros.robot import hand, kinematics
from se3flow_ros.robot.detour import detour
from se3flow_ros.robot.obstacles import Box
from se3flow_ros.robot.panda import HOME, TCP_FRAME, panda_spec
from se3flow_ros.robot.site import Site

CHECK_STEP = 0.01
"""Radians between checked configurations: under 1 cm at the hand."""
TABLE_MARGIN = 0.003
OBSTACLE_MARGIN = 0.02
RETREAT = 0.12

Route = list[np.ndarray]
"""Smooth paths (N, 7); the arm rests between them."""


def sample_path(path: np.ndarray, step: float) -> np.ndarray:
    """Postures along a `path` (N, 7), between which no joint turns more than `step`."""
    along = np.r_[0, np.abs(np.diff(path, axis=0)).max(1).cumsum()]
    places = np.linspace(0, along[-1], 2 + int(along[-1] / step))
    return np.column_stack([np.interp(places, along, joint) for joint in path.T])


class MotionPlanner:
    """Plans in the base frame, with the hand open. `carried` is given in the grasp frame."""

    def __init__(
        self,
        table_height: float,
        obstacles: Sequence[Box] = (),
        carried: Box | None = None,
        margin: float = OBSTACLE_MARGIN,
        site: Site = Site(),
    ) -> None:
        spec, self._limits = panda_spec(site.T_tcp_camera), site.limits
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE,
            size=[0, 0, 1],
            pos=[0, 0, table_height],
            margin=TABLE_MARGIN,
        )
        for corner, inward in zip(() if site.walls is None else site.walls, (1, -1), strict=False):
            for normal in inward * np.eye(3):
                spec.worldbody.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=corner, zaxis=normal
                )
        boxes = [(spec.worldbody, box, margin) for box in obstacles]
        if carried is not None:
            boxes.append((spec.body(TCP_FRAME), carried, 0.0))
        for body, box, gap in boxes:
            position, xyzw = to_quaternion(box.pose)
            body.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=position,
                quat=np.roll(xyzw, 1),
                size=box.half_size,
                margin=gap,
            )
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._data.qpos[7:] = hand.MAX_WIDTH / 2

    def is_free(self, joints: np.ndarray) -> bool:
        """Whether nothing touches at these (7,) angles."""
        self._data.qpos[:7] = joints
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        return bool(self._data.ncon == 0)

    def is_clear(self, path: np.ndarray) -> bool:
        """Whether nothing touches anywhere along `path` (N, 7)."""
        dense = sample_path(path, CHECK_STEP)
        # A coarse pass first finds most collisions at a tenth of the cost.
        return all(map(self.is_free, dense[::10])) and all(map(self.is_free, dense))

    def solutions(
        self, T_base_tcp: np.ndarray, near: np.ndarray, most: int = 6
    ) -> list[np.ndarray]:
        """Collision-free and clearly different ways to reach a pose, the nearest first."""
        kept: list[np.ndarray] = []
        for joints in kinematics.solutions(T_base_tcp, near, self._limits):
            if all(np.abs(joints - other).max() > 0.3 for other in kept) and self.is_free(joints):
                kept.append(joints)
                if len(kept) == most:
                    break
        return kept

    def route(self, start: np.ndarray, goals: Sequence[np.ndarray]) -> Route | None:
        """To one of the postures: straight, by way of a raised posture, or else as OMPL finds."""
        goals = [goal for goal in goals if self.is_free(goal)]
        for goal in goals:
            middle = (start + goal) / 2
            raised = [
                [start, middle + share * (HOME - middle), goal] for share in (0.33, 0.66, 1.0)
            ]
            if route := next(filter(None, map(self._checked, [[start, goal], *raised])), None):
                return route
        found = (
            detour(start, goals[0], self.is_free, CHECK_STEP, self._limits)
            if goals and self.is_free(start)
            else None
        )
        return None if found is None else self._checked(list(found))

    def _checked(self, waypoints: list[np.ndarray]) -> Route | None:
        legs = [np.array(leg) for leg in pairwise(waypoints)]
        return legs if all(map(self.is_clear, legs)) else None

    def line(self, start: np.ndarray, T_base_tcp: np.ndarray) -> np.ndarray | None:
        """A clear path on which the hand moves straight."""
        path = kinematics.straight_line(start, T_base_tcp, self._limits)
        return path if path is not None and self.is_clear(path) else None

    def retreat(self, start: np.ndarray) -> np.ndarray | None:
        """Straight back out along the approach direction."""
        return self.line(start, kinematics.forward(start) @ shift(z=-RETREAT))
