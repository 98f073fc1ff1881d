"""A blocking client of the graph, for the demo, for tests and for users' scripts."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.nodes.graph import NAMESPACE

Value = TypeVar("Value")


class Client(Node):
    """Spins only while it waits. Names are relative to `/se3flow`."""

    def __init__(self, name: str = "client", timeout: float = 90.0) -> None:
        super().__init__(name, namespace=NAMESPACE)
        self.timeout = timeout
        self.check: Callable[[], None] = lambda: None
        """Called while waiting; it may raise."""
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._remotes: dict[str, Any] = {}

    def wait(self, ready: Callable[[], Value | None], what: str) -> Value:
        """The first true value of `ready`."""
        deadline = time.monotonic() + self.timeout
        while not (value := ready()):
            if time.monotonic() > deadline or not rclpy.ok():
                raise Se3FlowError(f"Gave up waiting for {what}.", Code.NOT_READY)
            self.check()
            self._spinner.spin_once(0.05)
        return value

    def call(self, kind: Any, name: str, /, **request: Any) -> Any:
        """A service's response."""
        if name not in self._remotes:
            self._remotes[name] = self.create_client(kind, name)
        self.wait(self._remotes[name].service_is_ready, name)
        return self.result(self._remotes[name].call_async(kind.Request(**request)), name)

    def start(self, kind: Any, name: str, on_phase: Callable[[str], None], **goal: Any) -> Any:
        """Send a goal and return its handle."""
        if name not in self._remotes:
            self._remotes[name] = ActionClient(self, kind, name)
        self.wait(self._remotes[name].server_is_ready, name)
        future = self._remotes[name].send_goal_async(
            kind.Goal(**goal), lambda message: on_phase(message.feedback.phase)
        )
        return self.result(future, name)

    def run(
        self,
        kind: Any,
        name: str,
        on_phase: Callable[[str], None] = lambda phase: None,
        **goal: Any,
    ) -> Any:
        """An action's result."""
        return self.result(self.start(kind, name, on_phase, **goal).get_result_async(), name).result

    def result(self, future: Any, what: str) -> Any:
        """A future's result."""
        self.wait(future.done, what)
        return future.result()
