"""What the view node and the grasp node have in common."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from visualization_msgs.msg import MarkerArray

from se3flow_ros.belief.belief import Belief
from se3flow_ros.networks import choose_device
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.markers import MARKERS
from se3flow_ros.nodes.parameters import ComputeConfig
from se3flow_ros.nodes.scene import Scene
from se3flow_ros.nodes.watchdog import Heartbeat
from se3flow_ros.objects.prepared import PreparedObject

Planner = TypeVar("Planner")


class PlannerNode(BaseNode, Generic[Planner]):
    """Answers a question about one object. It never moves the arm."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.device = choose_device(self.config("compute", ComputeConfig).device)
        self.scene = Scene(self)
        self.markers = self.output(MarkerArray, MARKERS)
        self._planners: dict[tuple[str, str], Planner] = {}
        self._lock = threading.Lock()
        self._heartbeat = Heartbeat(self)

    def offer(self, kind: Any, name: str, handler: Callable[[Any, Any], None]) -> None:
        """Serve once the scene has come, so that a restarted node does not refuse a good request.

        If it stays away, the answers say what is missing.
        """

        def check() -> None:
            if self.scene.complete or not self.scene.new:
                timer.cancel()
                self.serve(kind, name, handler)
                self._heartbeat.names.add(self.get_name())

        timer = self.every(0.05, check)

    def close(self) -> None:
        """See `BaseNode`."""
        self._heartbeat.end()

    def make_planner(self, model: PreparedObject) -> Planner:
        """The work that is done once for an object."""
        raise NotImplementedError

    def work(self) -> None:
        """Make each object's planner before it is asked for."""
        with self._lock:
            self._planners = {
                entry: self._planners.get(entry)
                or self.make_planner(PreparedObject.load(Path(entry[1]), self.device))
                for entry in self.scene.objects.folders.items()
            }

    def subject(self, request: Any) -> tuple[str, Planner, Belief]:
        """The object that a request is about, its planner, and its belief in the base frame."""
        name = self.scene.objects.resolve(request.object)
        self.work()
        return (
            name,
            self._planners[name, self.scene.objects.folders[name]],
            self.scene.belief(name, request.belief),
        )
