"""One object's topics on the pose node: its reports out, and masks both ways."""

import time
import zlib
from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from sensor_msgs.msg import Image

from se3flow_ros import msg
from se3flow_ros.nodes import ghosts, messages
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.graph import PERCEPTION
from se3flow_ros.nodes.images import to_image
from se3flow_ros.nodes.objects import topic
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.tracking.report import Report, State

KINDS = {
    "hypotheses": PoseArray,
    "pose": PoseWithCovarianceStamped,
    "belief": msg.Belief,
    "mask": Image,
}
STRAGGLER_SECONDS = 0.5
"""How long a mask waits for its frame and transform before a newer mask may replace it."""
MARKER_SECONDS = 0.5
"""Between two drawings; each takes longer than tracking a frame."""


class ObjectTopics:
    """Only what somebody listens to is put together."""

    def __init__(self, node: BaseNode, name: str, model: PreparedObject, drawings: Any) -> None:
        self._node, self._name, self._model, self._drawings = node, name, model, drawings
        self._outputs = {kind: node.output(KINDS[kind], topic(name, kind)) for kind in KINDS}
        self._unsubscribe = node.sensor_input(Image, topic(name, "mask"), self._on_mask)
        self._newest: Any = None
        self._waiting: tuple[Any, float] | None = None
        self._sent: deque[int] = deque(maxlen=64)
        self._drawn = self._arrived = self._heard = -np.inf

    def mask(self) -> Any:
        """The mask that is to be worked on, if there is one. Call `done` when it has been."""
        overdue = not self._waiting or time.monotonic() - self._waiting[1] > STRAGGLER_SECONDS
        if overdue and self._newest is not None:
            self._waiting, self._newest = (self._newest, time.monotonic()), None
        return self._waiting and self._waiting[0]

    def done(self) -> None:
        """See `mask`."""
        self._waiting = None

    def segmented_by_user(self) -> bool:
        """Whether a node that is not ours publishes the masks."""
        ours = {(self._node.get_namespace(), name) for name in (*PERCEPTION, self._node.get_name())}
        offers = self._node.get_publishers_info_by_topic(self._outputs["mask"].topic_name)
        known = [offer for offer in offers if "UNKNOWN" not in offer.node_name]
        return any((offer.node_namespace, offer.node_name) not in ours for offer in known)

    def publish(self, source: Any, header: Any, report: Report) -> None:
        """A report whose belief is in the frame of `header`, for the image with `source`."""
        outputs, belief, now = self._outputs, report.belief, time.monotonic()
        heard = {kind: output.get_subscription_count() for kind, output in outputs.items()}
        if belief and report.state == State.TRACKING:
            if heard["pose"]:
                pose = messages.to_mode(belief.modes[0]).pose
                outputs["pose"].publish(PoseWithCovarianceStamped(header=header, pose=pose))
            if heard["hypotheses"]:
                outputs["hypotheses"].publish(messages.to_pose_array(header, belief.samples()))
        # This node is one of the mask's listeners, and stays silent while a segmenter speaks.
        if report.mask and heard["mask"] > 1 and now - self._heard > 2.0:
            image = to_image(source, report.mask().view(np.uint8) * np.uint8(255), "mono8")
            self._sent.append(_checksum(image))
            outputs["mask"].publish(image)
        if heard["belief"]:
            outputs["belief"].publish(messages.to_report(header, self._name, report))
        if now - self._drawn > MARKER_SECONDS and self._drawings.get_subscription_count():
            self._drawn = now
            self._drawings.publish(ghosts.of_belief(header, self._name, self._model, belief))

    def close(self, header: Any) -> None:
        """End the topics and rub out the markers."""
        self._unsubscribe()
        for output in self._outputs.values():
            self._node.destroy_publisher(output)
        self._drawings.publish(ghosts.of_belief(header, self._name, self._model, None))

    def _on_mask(self, mask: Any) -> None:
        if not self._sent or _checksum(mask) not in self._sent:
            # A single prompt is no stream.
            streaming = time.monotonic() - self._arrived < 5.0
            self._newest, self._arrived = mask, time.monotonic()
            self._heard = self._arrived if streaming else self._heard
            self._node.wake.set()


def _checksum(image: Any) -> int:
    return zlib.crc32(image.data, image.header.stamp.nanosec)
