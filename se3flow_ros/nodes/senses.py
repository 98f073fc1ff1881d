"""The arm's `Senses`, supplied by the other nodes."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from se3flow_ros import msg, srv
from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.scene import Scene
from se3flow_ros.pipeline.cell import Measured
from se3flow_ros.sensing.messages import seconds
from se3flow_ros.views.view import View

SEARCH_SECONDS = 8.0
"""For which a missing object is waited for, while the pose node searches."""
AHEAD = 0.5
"""Seconds by which a stamp may be in the future. Further ahead, old images would pass for new."""


class RemoteSenses:
    """For the worker thread. `pause` lets a moment pass, and raises when the goal is cancelled."""

    def __init__(
        self, node: BaseNode, scene: Scene, pause: Callable[[], None], timeout: float, stale: float
    ) -> None:
        self._node, self._scene, self._pause, self._timeout = node, scene, pause, timeout
        self._stale = stale
        self.absent: Callable[[str], bool] = lambda node: False
        """Whether a node is known to be down."""
        self._views = node.create_client(srv.NextBestView, "next_best_view")
        self._grasps = node.create_client(srv.PlanGrasps, "plan_grasps")

    def resolve(self, name: str) -> str:
        """The object that a goal means. A node that has just started first waits to hear them."""
        while self._scene.new and not self._scene.introduced:
            self._pause()
        return self._scene.objects.resolve(name)

    def look(self, name: str) -> Belief:
        """See `Senses`."""
        since, latest = self._node.now(), self._scene.latest

        message: Any = None

        def conclusive() -> bool:
            nonlocal message
            if (message := latest.get(name)) is None:
                return False
            now, stamp = self._node.now(), seconds(message.header)
            if now - max(stamp, since) > self._stale or stamp - now > AHEAD:
                raise Se3FlowError(
                    f"The belief of '{name}' is stale: its image's stamp is {now - stamp:.1f} s "
                    "before this machine's time. Check the camera, the pose node and the clocks.",
                    Code.NOT_READY,
                )
            if stamp <= since:
                return False
            if message.state == msg.Belief.TRACKING:
                return bool(message.settled)
            return seconds(message.header) > since + min(SEARCH_SECONDS, self._timeout / 2)

        self._wait(conclusive, f"No new belief of '{name}' came to rest. See /diagnostics.")
        return self._scene.belief(name, message)

    def known(self) -> Mapping[str, Belief]:
        """See `Senses`."""
        return self._scene.known

    def measured(self) -> Measured:
        """See `Senses`."""
        return self._scene.measured()

    def T_tcp_camera(self) -> np.ndarray:
        """See `Senses`."""
        deadline = time.monotonic() + self._stale
        while self.measured().T_tcp_camera is None and time.monotonic() < deadline:
            self._pause()
        return self._scene.T_tcp_camera()

    def rank_views(self, name: str, belief: Belief) -> list[View]:
        """See `Senses`."""
        return [
            messages.from_view(view) for view in self._ask("view", self._views, name, belief).views
        ]

    def plan_grasps(self, name: str, belief: Belief) -> list[Grasp]:
        """See `Senses`."""
        return [
            messages.from_grasp(grasp)
            for grasp in self._ask("grasp", self._grasps, name, belief).grasps
        ]

    def _ask(self, node: str, client: Any, name: str, belief: Belief) -> Any:
        silence = f"The service {client.srv_name} does not answer. Is its node running?"
        self._wait(lambda: client.service_is_ready() and not self.absent(node), silence)
        message = messages.to_belief(self._scene.header(), name, belief)
        future = client.call_async(client.srv_type.Request(object=name, belief=message))
        try:
            self._wait(future.done, silence)
        finally:
            future.cancel()
        messages.raise_unless_ok(future.result().outcome)
        return future.result()

    def _wait(self, ready: Callable[[], bool], complaint: str) -> None:
        deadline = time.monotonic() + self._timeout
        while not ready():
            if time.monotonic() > deadline:
                raise Se3FlowError(complaint, Code.NOT_READY)
            self._pause()
