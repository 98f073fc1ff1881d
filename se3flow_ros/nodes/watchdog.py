"""Heartbeats, and the watch on those that a running goal depends on.

DDS takes 20 s to notice a killed process, and an arm travels far in that time.
"""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from std_msgs.msg import String

from se3flow_ros.nodes.graph import PIPELINE

HEARTBEAT = "heartbeat"
PERIOD = 0.1
MISSED = 10
"""Periods of silence after which a sender counts as dead."""


class Heartbeat:
    """Publishes `names` from a thread of its own, however busy the node's callbacks are."""

    def __init__(self, node: Any, *names: str) -> None:
        self.names, self._ended = set(names), threading.Event()
        self._node, self._output = node, node.create_publisher(String, HEARTBEAT, 5)
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def announce(self, name: str) -> bool:
        """Beat for `name` too, starting at once. False if nobody listens yet."""
        self.names.add(name)
        heard = bool(self._output.get_subscription_count())
        self._output.publish(String(data=name))
        return heard

    def end(self) -> None:
        """Fall silent."""
        self._ended.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._ended.wait(PERIOD):
            try:
                for name in list(self.names):
                    self._output.publish(String(data=name))
            except Exception:
                if self._node.context.ok():
                    raise
                return


class Watchdog:
    """Calls `check` every period. Silence is counted in periods that this node lived through."""

    def __init__(self, node: Any, check: Callable[[], None] = lambda: None) -> None:
        self._check = check
        self._missed: dict[str, int] = {}
        self._watched: set[str] = set()
        self._ever: set[str] = set()
        node.input(String, HEARTBEAT, lambda beat: self._missed.update({beat.data: 0}), 50)
        node.every(PERIOD, self._count)

    def alive(self) -> set[str]:
        """The names that beat."""
        return {name for name, missed in dict(self._missed).items() if missed < MISSED}

    def dead(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that have beaten since `forget`, and no longer do."""
        self._watched |= self.alive().intersection(names)
        return self._watched - self.alive()

    def absent(self, node: str) -> bool:
        """Whether a node has beaten and no longer does. DDS may still offer its services."""
        return node in self._ever and node not in self.alive()

    def forget(self) -> None:
        """Start a new watch."""
        self._watched.clear()

    def _count(self) -> None:
        self._missed = {name: n + 1 for name, n in self._missed.items() if n < MISSED}
        self._ever |= self._missed.keys() & set(PIPELINE)
        self._check()
