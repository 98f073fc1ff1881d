"""All of perception and planning in one process, for use without ROS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import plan_grasps
from se3flow_ros.pipeline.cell import Cell, CellConfig
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.pick import PickConfig
from se3flow_ros.robot import kinematics
from se3flow_ros.robot.arm import Arm
from se3flow_ros.sensing.frame import Camera, Frame
from se3flow_ros.views.planner import rank_views
from se3flow_ros.views.view import View


@dataclass(frozen=True)
class Sighting:
    """One look at the object."""

    frame: Frame
    mask: np.ndarray
    belief: Belief
    """In the base frame."""
    T_base_camera: np.ndarray


class LocalSenses:
    """`Senses` for one object. `segment` gives its mask in each colour image in turn."""

    def __init__(
        self,
        camera: Camera,
        arm: Arm,
        T_tcp_camera: np.ndarray,
        segment: Callable[[np.ndarray], np.ndarray],
        estimator: Estimator,
        cell: CellConfig = CellConfig(),
    ) -> None:
        self._camera, self._arm, self._T_tcp_camera = camera, arm, T_tcp_camera
        self._segment, self._estimator, self._cell_config = segment, estimator, cell
        self._grasp_flow = load_grasp_flow(estimator.model.device)
        self._known: dict[str, Belief] = {}
        self.on_sighting: Callable[[Sighting], None] = lambda sighting: None

    def look(self, name: str) -> Belief:
        """See `Senses`."""
        frame = self._camera.grab()
        T_base_camera = kinematics.forward(self._arm.joints()) @ self._T_tcp_camera
        mask = self._segment(frame.colour)
        belief = self._known[name] = self._estimator.estimate(frame, mask).transformed(
            T_base_camera
        )
        self.on_sighting(Sighting(frame, mask, belief, T_base_camera))
        return belief

    def known(self) -> Mapping[str, Belief]:
        """See `Senses`."""
        return self._known

    def T_tcp_camera(self) -> np.ndarray:
        """See `Senses`."""
        return self._T_tcp_camera

    def rank_views(self, name: str, belief: Belief) -> list[View]:
        """See `Senses`."""
        cell = Cell(self._cell_config, self._arm.joints(), {name: belief})
        return rank_views(
            self._estimator.model,
            belief,
            lambda pose: cell.travel_to_view(pose, self._T_tcp_camera),
        )

    def plan_grasps(self, name: str, belief: Belief) -> list[Grasp]:
        """See `Senses`."""
        cell = Cell(self._cell_config, self._arm.joints(), {name: belief})
        return plan_grasps(
            self._grasp_flow,
            self._estimator.model,
            belief,
            lambda grasp: cell.route_to_grasp(name, grasp, PickConfig.lift) is not None,
        )
