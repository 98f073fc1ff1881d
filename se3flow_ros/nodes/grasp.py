"""The grasp node: the `plan_grasps` service."""

from typing import Any

from se3flow_ros import srv
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import GraspConfig, GraspPlanner
from se3flow_ros.nodes import markers, messages
from se3flow_ros.nodes.base import spin
from se3flow_ros.nodes.planner import PlannerNode
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.pipeline.pick import PickConfig
from se3flow_ros.pipeline.plan import grasps_in


class GraspNode(PlannerNode[GraspPlanner]):
    """Ranks the grasps that the arm can reach and lift from."""

    def __init__(self) -> None:
        super().__init__("grasp")
        self._config, self._lift = (
            self.config("grasp", GraspConfig),
            self.config("pick", PickConfig).lift,
        )
        self._flow = load_grasp_flow(self.device)
        self.offer(srv.PlanGrasps, "plan_grasps", self._answer)

    def make_planner(self, model: PreparedObject) -> GraspPlanner:
        """See `PlannerNode`."""
        return GraspPlanner(self._flow, model, self._config)

    def _answer(self, request: Any, response: Any) -> None:
        name, planner, belief = self.subject(request)
        grasps = grasps_in(self.scene.cell(name, belief), planner, name, belief, self._lift)
        header = self.scene.header()
        response.grasps = [messages.to_grasp(header, grasp) for grasp in grasps]
        self.markers.publish(markers.of_grasp(header, grasps[0]))


def main() -> int:
    """Run the node."""
    return spin(GraspNode)
