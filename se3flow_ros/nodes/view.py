"""The view node: the `next_best_view` service."""

from typing import Any

from se3flow_ros import srv
from se3flow_ros.nodes import markers, messages
from se3flow_ros.nodes.base import spin
from se3flow_ros.nodes.planner import PlannerNode
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.pipeline.plan import views_in
from se3flow_ros.views.planner import ViewConfig, ViewPlanner


class ViewNode(PlannerNode[ViewPlanner]):
    """Ranks the views that the arm can reach."""

    def __init__(self) -> None:
        super().__init__("view")
        self._config = self.config("view", ViewConfig)
        self.offer(srv.NextBestView, "next_best_view", self._answer)

    def make_planner(self, model: PreparedObject) -> ViewPlanner:
        """See `PlannerNode`."""
        return ViewPlanner(model, self._config)

    def _answer(self, request: Any, response: Any) -> None:
        name, planner, belief = self.subject(request)
        views = views_in(self.scene.cell(name, belief), planner, belief, self.scene.T_tcp_camera())
        header = self.scene.header()
        response.views = [messages.to_view(header, view) for view in views]
        self.markers.publish(markers.of_views(header, views))


def main() -> int:
    """Run the node."""
    return spin(ViewNode)
