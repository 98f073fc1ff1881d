"""The arm node's gate: which goals may run, and what ends one early."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any, Protocol

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from se3flow_ros.errors import Code
from se3flow_ros.msg import Outcome
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.watchdog import Heartbeat, Watchdog
from se3flow_ros.robot.arm import Arm

ARM = "arm "
"""Starts the heartbeat of every arm node."""


class Driver(Protocol):
    """An arm that publishes its state."""

    hardware: bool
    top_speed: float

    @property
    def arm(self) -> Arm:
        """For the worker thread."""

    @property
    def hindrance(self) -> str:
        """What keeps the arm from taking commands, other than a fault."""

    def idle(self) -> None:
        """Hold still for a moment."""

    def close(self) -> None:
        """Let go of the robot."""


@dataclass
class Job:
    """Work for the worker thread."""

    run: Callable[[], None]
    outcome: Any
    """A future."""
    handle: Any = None
    """The goal's, unless this is a recovery."""
    kind: Any = None
    listeners: frozenset[bytes] = frozenset()
    """The action's clients when the goal came. ROS does not tell which of them sent it."""
    feedback_topic: str = ""
    needs: tuple[str, ...] = ()
    """Heartbeats that must not end."""
    ended: Any = None
    """The outcome, if something other than a cancel stopped the goal."""


class Gate:
    """One job at a time. A refused goal is accepted and aborted, so that its result can say why."""

    def __init__(self, node: BaseNode, driver: Driver, stop: Event, enabled: bool) -> None:
        self._node, self._driver, self._stop = node, driver, stop
        self._enabled = self._starts_enabled = enabled
        self._fault, self._name = "", ARM + uuid.uuid4().hex
        self.job: Job | None = None
        self.heartbeat, self.watchdog = Heartbeat(node, self._name), Watchdog(node, self._watch)
        node.create_service(SetBool, "arm/enable", self._on_enable)
        node.create_service(
            Trigger,
            "arm/recover",
            self._on_recover,
            callback_group=MutuallyExclusiveCallbackGroup(),
        )

    def offer(
        self, kind: Any, name: str, task: Callable[[Any, Any], None], needs: tuple[str, ...] = ()
    ) -> None:
        """An action. `task` fills the result of a goal, which depends on the nodes `needs`."""
        topic = self._node.resolve_topic_name(name) + "/_action/feedback"

        async def execute(handle: Any) -> Any:
            result = kind.Result()
            result.outcome = self._refusal(handle)
            if result.outcome.code == Code.OK:
                self._stop.clear()
                self.watchdog.forget()
                run, done = (
                    partial(task, handle.request, result),
                    Future(executor=self._node.executor),
                )
                beats = (*needs, bytes(handle.goal_id.uuid).hex())
                self.job = Job(run, done, handle, kind, self._listeners(topic), topic, beats)
                result.outcome = await done
            if result.outcome.code == Code.OK:
                handle.succeed()
            elif handle.is_cancel_requested:
                handle.canceled()
            else:
                handle.abort()
            return result

        ActionServer(self._node, kind, name, execute, cancel_callback=self._on_cancel)

    def work(self) -> None:
        """On the worker thread: do the job if there is one, and otherwise hold still."""
        job = self.job
        outcome = self._node.outcome_of(job.run if job else self._driver.idle)
        self._fault = self._driver.arm.fault
        if self._fault:
            self._enabled = False
        if job:
            self.job = None
            stopped = job.ended and outcome.code == Code.CANCELLED
            job.outcome.set_result(job.ended if stopped else outcome)

    def _obstacle(self) -> str:
        """Why the arm may not be enabled."""
        if self._fault:
            return f"{self._fault} Make it safe, then call arm/recover."
        twins = [name for name in self.watchdog.alive() - {self._name} if name.startswith(ARM)]
        if twins and self._driver.hardware:
            return "Another arm node takes the same goals. End it, or change ROS_DOMAIN_ID."
        return self._driver.hindrance

    def _refusal(self, handle: Any) -> Any:
        code, message = Code.OK, ""
        if handle.is_cancel_requested:
            code, message = Code.CANCELLED, "Stopped on request."
        elif self._fault:
            code, message = Code.FAULT, self._obstacle()
        elif not (self._enabled or getattr(handle.request, "dry_run", False)):
            code, message = Code.DISABLED, f"{self._obstacle()} Call arm/enable first.".strip()
        elif self.job is not None:
            code, message = Code.BUSY, "Another goal is running."
        return Outcome(code=int(code), message=message)

    def _listeners(self, topic: str) -> frozenset[bytes]:
        found = self._node.get_subscriptions_info_by_topic(topic)
        return frozenset(bytes(one.endpoint_gid) for one in found)

    def _watch(self) -> None:
        obstacle = self._obstacle()
        self._node.problem("arm", obstacle)
        self._node.facts["enabled"] = str(self._enabled).lower()
        if obstacle and self._enabled:
            self._enabled = False
            self._end(Code.DISABLED, obstacle)
        if (job := self.job) is None or job.handle is None:
            return
        dead = self.watchdog.dead(job.needs)
        if nodes := sorted(dead - {job.needs[-1]}):
            self._end(Code.NOT_READY, f"Stopped, because the {nodes[0]} node has fallen silent.")
        elif dead or job.listeners - self._listeners(job.feedback_topic):
            self._end(Code.CANCELLED, "Stopped, because the goal's client has gone.")

    def _end(self, code: Code, reason: str) -> None:
        if (job := self.job) and job.handle and not job.ended:
            job.ended = Outcome(code=int(code), message=reason)
            self._stop.set()
            self._node.get_logger().warning(reason)

    def _on_cancel(self, handle: Any) -> Any:
        if (job := self.job) is not None and job.handle is handle:
            self._stop.set()
        return CancelResponse.ACCEPT

    def _on_enable(self, request: Any, response: Any) -> Any:
        obstacle = self._obstacle() if request.data else ""
        self._enabled = request.data and not obstacle
        if not request.data:
            self._stop.set()
        response.success = not obstacle
        response.message = obstacle or ("Enabled." if request.data else "Disabled.")
        return response

    async def _on_recover(self, _: Any, response: Any) -> Any:
        if self.job is not None:
            response.success, response.message = False, "A goal is running."
            return response
        faulted, done = bool(self._fault), Future(executor=self._node.executor)
        self.job = Job(self._driver.arm.recover, done)
        outcome = await done
        response.success = outcome.code == Code.OK
        self._enabled |= faulted and response.success and self._starts_enabled
        step = "" if self._enabled else " Call arm/enable to go on."
        response.message = outcome.message or "Recovered." + step
        return response
