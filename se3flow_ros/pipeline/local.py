"""All of perception and planning in one process, for use without ROS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.fusion import Fusion
from se3flow_ros.grasping.grasp import LIFT, Grasp
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import GraspConfig, GraspPlanner
from se3flow_ros.pipeline.cell import Cell, CellConfig, Measured
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.plan import grasps_in, views_in
from se3flow_ros.pipeline.surroundings import Surroundings
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.robot.arm import Arm
from se3flow_ros.sensing.frame import Camera, Frame
from se3flow_ros.views.planner import ViewPlanner
from se3flow_ros.views.view import View


@dataclass(frozen=True)
class Sighting:
    """One look at the object."""

    frame: Frame
    mask: np.ndarray
    belief: Belief
    """In the base frame, from this view and those before it."""
    T_base_camera: np.ndarray


@dataclass(frozen=True)
class Skills:
    """What is made once for an object."""

    estimator: Estimator
    views: ViewPlanner
    grasps: GraspPlanner

    @staticmethod
    def of(estimator: Estimator, config: GraspConfig = GraspConfig()) -> "Skills":
        """With the shipped grasp flow."""
        model = estimator.model.to(estimator.dino.device)
        return Skills(
            estimator,
            ViewPlanner(model),
            GraspPlanner(load_grasp_flow(model.device), model, config),
        )


class LocalSenses:
    """`Senses` for one object. `segment` gives its mask in each colour image in turn."""

    def __init__(
        self,
        camera: Camera,
        arm: Arm,
        T_tcp_camera: np.ndarray,
        segment: Callable[[np.ndarray], np.ndarray],
        skills: Skills,
        cell: CellConfig = CellConfig(),
    ) -> None:
        self._camera, self._arm, self._T_tcp_camera = camera, arm, T_tcp_camera
        self._segment, self._skills, self._cell_config = segment, skills, cell
        self._fusion, self._surroundings = (
            Fusion(skills.estimator.model),
            Surroundings(cell.table_height),
        )
        self._known: dict[str, Belief] = {}
        self.on_sighting: Callable[[Sighting], None] = lambda sighting: None

    def look(self, name: str) -> Belief:
        """See `Senses`."""
        frame, joints = self._camera.grab(), self._arm.joints()
        T_base_camera = kinematics.forward(joints) @ self._T_tcp_camera
        mask = self._segment(frame.colour)
        self._surroundings.update(frame, T_base_camera, [mask], panda.Links().skeleton(joints))
        belief = self._known[name] = self._skills.estimator.fuse(
            self._fusion, frame, mask, T_base_camera
        )
        self.on_sighting(Sighting(frame, mask, belief, T_base_camera))
        return belief

    def known(self) -> Mapping[str, Belief]:
        """See `Senses`."""
        return self._known

    def measured(self) -> Measured:
        """See `Senses`."""
        seen = self._surroundings
        return Measured(seen.points, seen.unseen.tops, self._T_tcp_camera)

    def T_tcp_camera(self) -> np.ndarray:
        """See `Senses`."""
        return self._T_tcp_camera

    def rank_views(self, name: str, belief: Belief) -> list[View]:
        """See `Senses`."""
        return views_in(self._cell(name, belief), self._skills.views, belief, self._T_tcp_camera)

    def plan_grasps(self, name: str, belief: Belief) -> list[Grasp]:
        """See `Senses`."""
        return grasps_in(self._cell(name, belief), self._skills.grasps, name, belief, LIFT)

    def _cell(self, name: str, belief: Belief) -> Cell:
        return Cell(self._cell_config, self._arm.joints(), {name: belief}, self.measured())
