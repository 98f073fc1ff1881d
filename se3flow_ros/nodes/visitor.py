"""A client that finds the camera's topics and reads `/tf`, for the commands that join the graph."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy

from se3flow_ros.nodes import graph
from se3flow_ros.nodes.client import Client
from se3flow_ros.nodes.transforms import Transforms

DISCOVERY_SECONDS = 3.0
Kind = TypeVar("Kind", bound="Visitor")


class Visitor(Client):
    """`given` are the colour, depth and info topics; those that are None come from a preset."""

    def __init__(self, name: str, given: Sequence[str | None]) -> None:
        super().__init__(name)
        self.transforms = Transforms(self, kept=3600.0)
        presets = list(graph.CAMERAS.values())
        self.linger(DISCOVERY_SECONDS, lambda: any(self.offers(given[0] or p[0]) for p in presets))
        preset = max(presets, key=lambda topics: sum(bool(self.offers(one)) for one in topics))
        self.topics = [
            self.resolve_topic_name(own or usual) for own, usual in zip(given, preset, strict=True)
        ]

    def input(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: Any) -> Any:
        """As a node's."""
        return self.create_subscription(kind, topic, callback, qos)

    def offers(self, topic: str) -> list[Any]:
        """A topic's publishers."""
        return list(self.get_publishers_info_by_topic(self.resolve_topic_name(topic)))

    def best_effort(self, topic: str) -> bool:
        """Whether a reliable subscriber would miss a publisher."""
        policies = [offer.qos_profile.reliability for offer in self.offers(topic)]
        return ReliabilityPolicy.BEST_EFFORT in policies

    def hear(self, kind: Any, topic: str, kept: int) -> deque[tuple[float, Any]]:
        """The latest messages, each with this machine's time at its arrival."""
        heard: deque[tuple[float, Any]] = deque(maxlen=kept)
        qos = QoSProfile(depth=2)
        if self.best_effort(topic) or not self.offers(topic):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        self.input(kind, topic, lambda message: heard.append((time.time(), message)), qos)
        return heard

    def linger(self, seconds: float, ready: Callable[[], object] = lambda: False) -> None:
        """Spin for a while, or until `ready`."""
        end = time.monotonic() + seconds
        self.wait(lambda: ready() or time.monotonic() > end, "time to pass")


@contextmanager
def visiting(make: Callable[[], Kind]) -> Iterator[Kind]:
    """Ctrl-C stays an exception, so that a running goal can still be cancelled."""
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        visitor = make()
        try:
            yield visitor
        finally:
            visitor.destroy_node()
    finally:
        rclpy.shutdown()
