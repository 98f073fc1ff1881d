"""A client that listens, for the tests of nodes."""

from collections import deque

from diagnostic_msgs.msg import DiagnosticArray

from se3flow_ros.nodes.client import Client


class Probe(Client):
    def __init__(self, processes=None):
        super().__init__("probe", timeout=120)
        self.processes = processes or {}
        self.check = self._all_alive

    def listen(self, kind, topic, qos=10):
        heard = deque(maxlen=50)
        self.create_subscription(kind, topic, lambda message: heard.append(message), qos)
        return heard

    def next(self, heard, suits=lambda message: True):
        """The first message from now on that suits."""
        heard.clear()
        return self.wait(lambda: next(filter(suits, heard), None), "a message")

    def diagnosis(self, text):
        heard = self.listen(DiagnosticArray, "/diagnostics")
        return self.next(heard, lambda report: text in report.status[0].message).status[0]

    def _all_alive(self):
        assert [
            name for name, process in self.processes.items() if process.poll() is not None
        ] == []
