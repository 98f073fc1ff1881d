"""The mask node's SAM2, as a `Segmenter` for the pose node's background threads."""

import threading
import time
from typing import Any

import numpy as np
from std_msgs.msg import Header

from se3flow_ros import srv
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.images import to_image
from se3flow_ros.nodes.messages import raise_unless_ok
from se3flow_ros.nodes.watchdog import Watchdog
from se3flow_ros.sensing.sam2 import Prompt

SEGMENT = "segment"
TIMEOUT = 60.0


class RemoteSegmenter:
    """Each call blocks, so none may come from a callback."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._client = node, node.create_client(srv.Segment, SEGMENT)
        self._watchdog = Watchdog(node)

    def ready(self) -> bool:
        """Whether a mask node is running."""
        return bool(self._client.service_is_ready()) and not self._watchdog.absent("mask")

    def mask(self, colour: np.ndarray, prompt: Prompt) -> np.ndarray:
        """See `Segmenter`."""
        return np.asarray(self._ask(colour, 1, prompt=list(map(float, prompt.coordinates)))[0])

    def readings(self, colour: np.ndarray, points: np.ndarray) -> np.ndarray:
        """See `Segmenter`."""
        return self._ask(colour, 3 * len(points), points=points.astype(float).ravel().tolist())

    def _ask(self, colour: np.ndarray, count: int, **request: Any) -> np.ndarray:
        image, done = to_image(Header(), colour, "rgb8"), threading.Event()
        future = self._client.call_async(srv.Segment.Request(image=image, **request))
        future.add_done_callback(lambda _: done.set())
        deadline = time.monotonic() + TIMEOUT
        while not done.wait(0.1):
            if self._node.stopping.is_set() or not self.ready() or time.monotonic() > deadline:
                self._client.remove_pending_request(future)
                raise Se3FlowError("The mask node does not answer.", Code.NOT_READY)
        raise_unless_ok(future.result().outcome)
        shape = count, *colour.shape[:2]
        bits = np.unpackbits(np.frombuffer(future.result().masks, np.uint8), count=np.prod(shape))
        return bits.reshape(shape).view(bool)
