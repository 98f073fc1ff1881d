"""What all nodes share: parameters, a worker thread, diagnostics, and a clean start and end."""

import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import (
    DurabilityPolicy,
    QoSPolicyKind,
    QoSProfile,
    ReliabilityPolicy,
)
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.task import Future

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.msg import Outcome
from se3flow_ros.nodes.parameter_files import mended
from se3flow_ros.nodes.parameters import Config, from_values, meanings, strangers

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OVERRIDABLE = QoSOverridingOptions(
    [
        QoSPolicyKind.HISTORY,
        QoSPolicyKind.DEPTH,
        QoSPolicyKind.RELIABILITY,
        QoSPolicyKind.DURABILITY,
    ]
)
PATIENCE = 3.0
"""Seconds that a problem lasts before it is logged; most mend themselves at start-up."""


class BaseNode(Node):
    """Callbacks run on one executor thread and stay short; `work` runs on another."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if unused := strangers(self._parameter_overrides):
            self.get_logger().warning(f"These are no parameters of ours: {', '.join(unused)}.")
        self.stopping = threading.Event()
        self.wake = threading.Event()
        """Set it when there is something for `work` to do."""
        self.facts: dict[str, str] = {}
        """Published with the diagnostics."""
        self._problems: dict[str, tuple[str, float]] = {}
        self._logged: set[tuple[str, str]] = set()
        self._diagnostics = self.output(DiagnosticArray, "/diagnostics")
        # Under `use_sim_time` the node's own clock stands still while a bag is paused.
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.every(1.0, self._diagnose)

    def work(self) -> None:
        """Called on the worker thread after each `wake`, and at least five times a second."""

    def interrupt(self) -> None:
        """Ask the worker to end."""
        self.stopping.set()

    def close(self) -> None:
        """Called on the worker thread at the end."""

    def config(self, group: str, config: type[Config]) -> Config:
        """Declare a dataclass's fields as the read-only parameters `group.*`, and read them."""
        prefix, about = group + ".", meanings(config)
        values = {
            name.removeprefix(prefix): parameter.value
            for name, parameter in self._parameter_overrides.items()
            if name.startswith(prefix)
        }
        result = from_values(group, config, values)
        for field in fields(config):
            value = getattr(result, field.name)
            descriptor = ParameterDescriptor(description=about[field.name], read_only=True)
            value = (list(value) or [""]) if isinstance(value, tuple) else value
            self.declare_parameter(prefix + field.name, value, descriptor, ignore_override=True)
        return result

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer on the wall's clock."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def output(self, kind: Any, topic: str, qos: Any = 5) -> Any:
        """A reliable publisher."""
        return self.create_publisher(
            kind, topic, qos, qos_overriding_options=self._overrides(topic, "publisher")
        )

    def input(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: Any = 5) -> Any:
        """A subscription whose faulty messages are reported and dropped."""

        def guarded(message: Any) -> None:
            self.attempt(topic, lambda: callback(message))

        options = self._overrides(topic, "subscription")
        return self.create_subscription(kind, topic, guarded, qos, qos_overriding_options=options)

    def sensor_input(
        self, kind: Any, topic: str, callback: Callable[[Any], None]
    ) -> Callable[[], None]:
        """An input that is as reliable as its publisher. Returns what ends it.

        Best effort loses a third of large images, but a reliable subscription would hear nothing
        from a best-effort camera.
        """
        qos = QoSProfile(depth=2, reliability=ReliabilityPolicy.RELIABLE)
        subscription = self.input(kind, topic, callback, qos)

        def follow() -> None:
            nonlocal subscription
            offers = self.get_publishers_info_by_topic(subscription.topic_name)
            if any(
                offer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers
            ):
                timer.cancel()
                self.destroy_subscription(subscription)
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
                subscription = self.input(kind, topic, callback, qos)

        def end() -> None:
            self.destroy_timer(timer)
            self.destroy_subscription(subscription)

        timer = self.every(0.5, follow)
        return end

    def serve(self, kind: Any, name: str, handler: Callable[[Any, Any], None]) -> None:
        """A service whose `handler` fills the response, or raises to set its outcome."""

        def callback(request: Any, response: Any) -> Any:
            response.outcome = self.outcome_of(lambda: handler(request, response))
            return response

        self.create_service(kind, name, callback)

    def serve_slowly(self, kind: Any, name: str, handler: Callable[[Any, Any], None]) -> None:
        """As `serve`, on a thread of its own, so that the node goes on listening meanwhile."""
        lane = ThreadPoolExecutor(1)

        async def callback(request: Any, response: Any) -> Any:
            done = Future(executor=self.executor)
            lane.submit(
                lambda: done.set_result(self.outcome_of(lambda: handler(request, response)))
            )
            response.outcome = await done
            return response

        self.create_service(kind, name, callback, callback_group=MutuallyExclusiveCallbackGroup())

    def outcome_of(self, job: Callable[[], Any]) -> Any:
        """Run `job`. No error ends the node."""
        try:
            job()
        except Se3FlowError as error:
            return Outcome(code=int(error.code), message=str(error))
        except Exception as error:
            if rclpy.ok():
                self.get_logger().error(traceback.format_exc(), throttle_duration_sec=10)
            return Outcome(code=int(Code.FAULT), message=f"{self.get_name()} failed: {error!r}")
        return Outcome()

    def attempt(self, subject: str, job: Callable[[], Any]) -> None:
        """Run `job`, and let the diagnostics tell how it went."""
        self.problem(subject, self.outcome_of(job).message)

    def problem(self, subject: str, message: str) -> None:
        """Say what is wrong with `subject`; an empty message clears it."""
        if message:
            self._problems[subject] = (
                message,
                self._problems.get(subject, ("", time.monotonic()))[1],
            )
        else:
            self._problems.pop(subject, None)

    def now(self) -> float:
        """ROS time in seconds."""
        return float(self.get_clock().now().nanoseconds) / 1e9

    def _overrides(self, topic: str, role: str) -> Any:
        # rclpy cannot declare a topic's overrides twice, as for an object that is added again.
        declared = self.has_parameter(
            f"qos_overrides.{self.resolve_topic_name(topic)}.{role}.depth"
        )
        return None if declared else OVERRIDABLE

    def _diagnose(self) -> None:
        problems = dict(self._problems)
        self._logged = {entry for entry in self._logged if entry[0] in problems}
        for subject, (message, since) in problems.items():
            # A lasting problem is logged again when its cause changes, but not for its numbers.
            entry = subject, re.sub(r"[-+.\de]+", "", message)[:40]
            if entry not in self._logged and time.monotonic() - since > PATIENCE:
                self._logged.add(entry)
                self.get_logger().warning(f"{subject}: {message}")
        status = DiagnosticStatus(
            name=self.get_fully_qualified_name(),
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            message=" ".join(f"{subject}: {text}" for subject, (text, _) in problems.items())
            or "OK",
            values=[KeyValue(key=key, value=value) for key, value in self.facts.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def start_ros(**options: Any) -> None:
    """`rclpy.init`, for this program's arguments."""
    with mended(sys.argv) as arguments:
        try:
            rclpy.init(args=arguments, **options)
        except RuntimeError as error:
            raise Se3FlowError(f"ROS does not take the arguments or parameters: {error}") from error


def spin(make: Callable[[], BaseNode], before: Callable[[], None] = lambda: None) -> int:
    """Run a node until it is told to end. Bad parameters exit 2."""
    started = False
    try:
        before()
        start_ros()
        started = True
        node = make()
    except Se3FlowError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 0
    except Exception:
        if started and not rclpy.ok():
            return 0
        raise

    def keep_working() -> None:
        while not node.stopping.is_set():
            node.wake.wait(0.2)
            node.wake.clear()
            node.attempt("worker", node.work)
        node.close()

    worker = threading.Thread(target=keep_working)
    worker.start()
    try:
        rclpy.spin(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception:
        if rclpy.ok():
            raise
    finally:
        node.interrupt()
        worker.join()
    return 0
