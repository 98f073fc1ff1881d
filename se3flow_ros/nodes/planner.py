"""What the view node and the grasp node have in common."""

from pathlib import Path
from typing import Any

from visualization_msgs.msg import MarkerArray

from se3flow_ros.belief.belief import Belief
from se3flow_ros.networks import choose_device
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.markers import MARKERS
from se3flow_ros.nodes.parameters import ComputeConfig
from se3flow_ros.nodes.scene import Scene
from se3flow_ros.objects.prepared import PreparedObject


class PlannerNode(BaseNode):
    """Answers a question about one object. It never moves the arm."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.device = choose_device(self.config("compute", ComputeConfig).device)
        self.scene = Scene(self)
        self.markers = self.output(MarkerArray, MARKERS)

    def subject(self, request: Any) -> tuple[str, PreparedObject, Belief]:
        """The object that a request is about, and the belief of it in the base frame."""
        name = self.scene.objects.resolve(request.object)
        belief = self.scene.belief(name, request.belief)
        return (
            name,
            PreparedObject.load(Path(self.scene.objects.folders[name]), self.device),
            belief,
        )
