"""A blocking client of the graph, for the demo, for tests and for users' scripts."""

import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.nodes.graph import NAMESPACE
from se3flow_ros.nodes.watchdog import Heartbeat

Value = TypeVar("Value")
ANNOUNCING = 3.0
ASK_AGAIN = 20.0
"""Seconds. DDS can lose the first call of a client that it is still discovering."""


class Client(Node):
    """Spins only while it waits. Names are relative to `/se3flow`.

    Its goals have a heartbeat, so the arm stops about a second after this program is killed.
    """

    def __init__(self, name: str = "client", timeout: float = 90.0) -> None:
        super().__init__(name, namespace=NAMESPACE)
        self.timeout = timeout
        self.check: Callable[[], None] = lambda: None
        """Called while waiting; it may raise."""
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._remotes: dict[str, Any] = {}
        self._heartbeat = Heartbeat(self)

    def destroy_node(self) -> None:
        """A goal that still runs is stopped."""
        self._heartbeat.end()
        # rclpy leaves these to the garbage collector. The arm would see them go at any later
        # time, and stop the goal that then runs.
        self._spinner.shutdown(0)
        for remote in self._remotes.values():
            if isinstance(remote, ActionClient):
                remote.destroy()
        self._remotes.clear()
        super().destroy_node()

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
        futures, due = list[Any](), 0.0

        def answered() -> list[Any]:
            nonlocal due
            if time.monotonic() > due:
                futures.append(self._remotes[name].call_async(kind.Request(**request)))
                due = time.monotonic() + ASK_AGAIN
            return [future for future in futures if future.done()]

        return self.wait(answered, name)[0].result()

    def start(self, kind: Any, name: str, on_phase: Callable[[str], None], **goal: Any) -> Any:
        """Send a goal and return its handle."""
        if name not in self._remotes:
            self._remotes[name] = ActionClient(self, kind, name)
        self.wait(self._remotes[name].server_is_ready, name)
        identity = uuid.uuid4()
        # An arm that has never heard this goal's beat would not miss it.
        latest = time.monotonic() + ANNOUNCING
        self.wait(lambda: self._heartbeat.announce(identity.hex) or time.monotonic() > latest, name)
        future = self._remotes[name].send_goal_async(
            kind.Goal(**goal),
            lambda message: on_phase(message.feedback.phase),
            UUID(uuid=list(identity.bytes)),
        )
        handle = self.result(future, name)
        ended = handle.get_result_async()
        ended.add_done_callback(lambda _: self._heartbeat.names.discard(identity.hex))
        return handle

    def run(
        self,
        kind: Any,
        name: str,
        on_phase: Callable[[str], None] = lambda phase: None,
        **goal: Any,
    ) -> Any:
        """An action's result."""
        handle = self.start(kind, name, on_phase, **goal)
        try:
            return self.result(handle.get_result_async(), name).result
        except BaseException:
            # Nobody waits for the goal any more, as after Ctrl-C or a timeout.
            if self.context.ok():
                handle.cancel_goal_async()
            raise

    def result(self, future: Any, what: str) -> Any:
        """A future's result."""
        self.wait(future.done, what)
        return future.result()
