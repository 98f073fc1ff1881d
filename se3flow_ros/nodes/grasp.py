"""The grasp node: the `plan_grasps` service."""

from typing import Any

from se3flow_ros import srv
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import GraspConfig, plan_grasps
from se3flow_ros.nodes import markers, messages
from se3flow_ros.nodes.base import spin
from se3flow_ros.nodes.planner import PlannerNode
from se3flow_ros.pipeline.pick import PickConfig


class GraspNode(PlannerNode):
    """Ranks the grasps that the arm can reach and lift from."""

    def __init__(self) -> None:
        super().__init__("grasp")
        self._config, self._lift = (
            self.config("grasp", GraspConfig),
            self.config("pick", PickConfig).lift,
        )
        self._flow = load_grasp_flow(self.device)
        self.serve(srv.PlanGrasps, "plan_grasps", self._answer)

    def _answer(self, request: Any, response: Any) -> None:
        name, model, belief = self.subject(request)
        cell = self.scene.cell(name, belief)
        grasps = plan_grasps(
            self._flow,
            model,
            belief,
            lambda grasp: cell.route_to_grasp(name, grasp, self._lift) is not None,
            self._config,
        )
        header = self.scene.header()
        response.grasps = [messages.to_grasp(header, grasp) for grasp in grasps]
        self.markers.publish(markers.of_grasp(header, grasps[0]))


def main() -> int:
    """Run the node."""
    return spin(GraspNode)
