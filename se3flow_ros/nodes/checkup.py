"""Checks of the running graph, each with its remedy. They only listen."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import CameraInfo, Image, JointState

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes.graph import NAMESPACE
from se3flow_ros.nodes.visitor import Visitor
from se3flow_ros.pipeline.checkup import Finding
from se3flow_ros.robot import panda
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.messages import (
    STAMP_TOLERANCE,
    from_colour,
    from_depth,
    from_info,
    seconds,
)

LISTEN_SECONDS, LONGEST = 3.0, 15.0
ENOUGH = 4
"""Messages of each of the camera's topics. A slow camera is listened to for longer."""
OLDEST = {"camera": 1.0, "arm": 0.1}
"""Seconds that a message may take from its stamp to here."""
AHEAD = 0.02


class Examiner(Visitor):
    """Listens when it is made."""

    def __init__(self, topics: Sequence[str | None]) -> None:
        super().__init__("doctor", topics)
        self.linger(0.5)
        kinds = zip((Image, Image, CameraInfo), self.topics, strict=True)
        self._camera = [self.hear(kind, topic, 8) for kind, topic in kinds]
        self._joints = self.hear(JointState, "joint_states", 50)
        self._statuses: dict[str, Any] = {}
        self.input(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)
        if self.offers("/diagnostics") or any(map(self.offers, self.topics)):
            self.linger(LISTEN_SECONDS)
            pairs = zip(self.topics, self._camera, strict=True)
            offered = [heard for topic, heard in pairs if self.offers(topic)]
            self.linger(LONGEST - LISTEN_SECONDS, lambda: all(len(h) >= ENOUGH for h in offered))

    def findings(self) -> Iterator[Finding]:
        """In the order in which to mend them."""
        if not (self._statuses or any(map(self.offers, self.topics))):
            text = "No camera and none of our nodes. Launch them, with this ROS_DOMAIN_ID."
            yield Finding("graph", "skipped", text)
            return
        yield from map(self._topic, self.topics, self._camera)
        yield from self._clocks()
        if all(self._camera):
            colour, depth, info = (heard[-1][1] for heard in self._camera)
            yield self._frame(colour, depth, info)
            yield self._qos()
            yield self._mount(colour.header.frame_id)
        for name, status in sorted(self._statuses.items()):
            well = status.level == DiagnosticStatus.OK
            facts = "".join(f"; {one.key}: {one.value}" for one in status.values)
            yield Finding(name, "ok" if well else "warning", status.message + facts)

    def _topic(self, topic: str, heard: Any) -> Finding:
        if len(heard) > 1:
            rate = (len(heard) - 1) / (heard[-1][0] - heard[0][0])
            return Finding("topics", "ok", f"{topic} comes at {rate:.1f} Hz.")
        if self.offers(topic):
            return Finding(
                "topics",
                "warning" if heard else "fault",
                f"{topic} has a publisher, but {len(heard)} messages came in {LONGEST:.0f} "
                "s. Check the camera, and give its driver config/fastdds.xml.",
            )
        kinds = dict(self.get_topic_names_and_types())
        others = [
            name for name in kinds if "sensor_msgs/msg/Image" in kinds[name] and self.offers(name)
        ]
        text = f"Nothing publishes {topic}. Start the camera, or name its topics in the options."
        return Finding(
            "topics", "fault", text + f" Images are on {', '.join(others)}." * bool(others)
        )

    def _frame(self, colour: Any, depth: Any, info: Any) -> Finding:
        stamps = [np.array([seconds(m.header) for _, m in heard]) for heard in self._camera[:2]]
        try:
            frame = Frame(from_colour(colour), from_depth(depth), from_info(info, self.topics[0]))
            self.transforms.check_registered(colour.header.frame_id, depth.header.frame_id)
        except Se3FlowError as error:
            return Finding("encodings", "fault", str(error))
        if (gap := np.abs(stamps[0][:, None] - stamps[1]).min()) > STAMP_TOLERANCE:
            text = f"Colour and depth are stamped {gap:.3g} s apart. Turn on the driver's sync."
            return Finding("encodings", "fault", text)
        known = frame.depth[np.isfinite(frame.depth) & (frame.depth > 0)]
        if not (known.size and 0.05 < np.median(known) < 20):
            text = "No depth is between 5 cm and 20 m. 16UC1 must be millimetres, and 32FC1 metres."
            return Finding("encodings", "fault", text)
        size, share = f"{colour.width}x{colour.height}", known.size / frame.depth.size
        text = f"{size} {colour.encoding} and {depth.encoding}, with depth in {share:.0%} of it."
        return Finding("encodings", "ok", text)

    def _qos(self) -> Finding:
        if loose := [topic for topic in self.topics[:2] if self.best_effort(topic)]:
            text = f"{', '.join(loose)} is best effort, which loses large images. Make it reliable."
            return Finding("QoS", "warning", text)
        return Finding("QoS", "ok", "The images are reliable.")

    def _mount(self, lens: str) -> Finding:
        if not self.transforms.joins(panda.BASE_FRAME, panda.TCP_FRAME):
            return Finding("transforms", "skipped", "No arm is on /tf. Poses do without one.")
        try:
            place = self.transforms.T_tcp_camera(lens)[:3, 3].round(3).tolist()
        except Se3FlowError as error:
            return Finding("transforms", "fault", str(error))
        return Finding("transforms", "ok", f"{lens} is at {place} in {panda.TCP_FRAME}.")

    def _clocks(self) -> Iterator[Finding]:
        for name, heard in (("camera", self._camera[0]), ("arm", self._joints)):
            if heard:
                age = min(arrived - seconds(message.header) for arrived, message in heard)
                text = f"The {name}'s stamps are {1000 * age:.0f} ms old when they arrive."
                # A source that is slow for want of CPU spends its whole interval on each message.
                interval = (heard[-1][0] - heard[0][0]) / max(len(heard) - 1, 1)
                if -AHEAD < age < OLDEST[name] + interval:
                    yield Finding("clocks", "ok", text)
                else:
                    remedy = " Sync the machines with chrony; for a bag, launch with use_sim_time."
                    yield Finding("clocks", "fault", text + remedy)

    def _on_diagnostics(self, report: Any) -> None:
        ours = [one for one in report.status if one.name.startswith(f"/{NAMESPACE}/")]
        self._statuses |= {one.name: one for one in ours}
