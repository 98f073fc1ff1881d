"""Image and camera messages, and the queue that pairs them by stamp."""

import array
import threading
from collections import deque
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.graph import CAMERA_INFO, COLOUR, DEPTH
from se3flow_ros.nodes.messages import seconds
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.pixels import depth_in_metres, object_mask

LAYOUTS = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, [0, 0, 0]),
    "8UC1": ("u1", 1, [0, 0, 0]),
    "mono16": ("u2", 1, None),
    "16UC1": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
}
"""For each encoding: the number type, the channels, and which of them are red, green and blue."""
STAMP_TOLERANCE = 0.02
QUEUE_SECONDS = 10.0
QUEUE_BYTES = 256 << 20
"""Each topic's queue must outlast SAM2, whose mask arrives with the stamp of an older image."""


def pixels(image: Any) -> np.ndarray:
    """(H, W, C), without a copy."""
    if image.encoding not in LAYOUTS:
        raise Se3FlowError(f"The encoding '{image.encoding}' is not one of {', '.join(LAYOUTS)}.")
    kind, channels, _ = LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    pixel = channels * dtype.itemsize
    if not (
        0 < image.width * pixel <= image.step and 0 < image.height * image.step <= len(image.data)
    ):
        raise Se3FlowError(
            f"A {image.width}x{image.height} {image.encoding} image with a step of {image.step} "
            f"does not fit its {len(image.data)} bytes."
        )
    shape, strides = (image.height, image.width, channels), (image.step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, image.data, strides=strides)


def from_colour(image: Any) -> np.ndarray:
    """(H, W, 3) RGB."""
    values, order = pixels(image), LAYOUTS[image.encoding][2]
    if order is None:
        raise Se3FlowError(f"The colour image is {image.encoding}. Are colour and depth swapped?")
    return values[..., :3] if order == [0, 1, 2] else values[..., order]


def from_mask(image: Any) -> np.ndarray:
    """(H, W) bool."""
    values = pixels(image)
    return object_mask(values[..., 0] if values.shape[2] == 1 else values[..., :3].sum(-1))


def to_image(header: Any, values: np.ndarray, encoding: str) -> Any:
    """An `Image` of `values`, which have the encoding's type already."""
    height, width = values.shape[:2]
    image = Image(
        header=header, height=height, width=width, encoding=encoding, step=values[0].nbytes
    )
    # Any other type is checked by rclpy byte by byte.
    image.data = array.array("B", values.tobytes())
    return image


def to_camera_info(header: Any, frame: Frame) -> Any:
    """The `CameraInfo` of a frame."""
    K, (height, width) = frame.intrinsics.K, frame.depth.shape
    return CameraInfo(
        header=header,
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=list(frame.intrinsics.distortion) or [0.0] * 5,
        k=K.flatten(),
        r=np.eye(3).flatten(),
        p=np.pad(K, ((0, 0), (0, 1))).flatten(),
    )


class FrameQueue:
    """The camera's recent messages, decoded only when they are asked for."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._lock = node, threading.Lock()
        self._queues: dict[str, deque[Any]] = {COLOUR: deque(), DEPTH: deque()}
        self._info: Any = None
        node.sensor_input(Image, COLOUR, lambda image: self._add(COLOUR, image))
        node.sensor_input(Image, DEPTH, lambda image: self._add(DEPTH, image))
        node.sensor_input(CameraInfo, CAMERA_INFO, lambda info: setattr(self, "_info", info))

    def check(self) -> None:
        """Raise unless every topic has delivered."""
        heard = {**self._queues, CAMERA_INFO: self._info}
        if silent := [self._node.resolve_topic_name(topic) for topic in heard if not heard[topic]]:
            raise Se3FlowError(f"Nothing arrives on {', '.join(silent)}.", Code.NOT_READY)

    def at(self, stamp: float) -> tuple[Any, Frame]:
        """The frame taken at `stamp`, with its colour image's header."""
        self.check()
        colour, depth, info = self._nearest(COLOUR, stamp), self._nearest(DEPTH, stamp), self._info
        intrinsics = Intrinsics.of(info.k, (info.height, info.width), info.distortion_model, info.d)
        return colour.header, Frame(from_colour(colour), depth_in_metres(pixels(depth)), intrinsics)

    def _add(self, topic: str, image: Any) -> None:
        with self._lock:
            queue, stamp = self._queues[topic], seconds(image.header)
            queue.append(image)
            while len(queue) > 2 and (
                abs(stamp - seconds(queue[0].header)) > QUEUE_SECONDS
                or len(queue) * len(image.data) > QUEUE_BYTES
            ):
                queue.popleft()
        self._node.wake.set()

    def _nearest(self, topic: str, stamp: float) -> Any:
        with self._lock:
            image = min(
                reversed(self._queues[topic]), key=lambda image: abs(seconds(image.header) - stamp)
            )
        if (gap := abs(seconds(image.header) - stamp)) > STAMP_TOLERANCE:
            raise Se3FlowError(
                f"The nearest image on {self._node.resolve_topic_name(topic)} is {gap:.3g} s from "
                "the mask's stamp. A mask needs its image's stamp, and depth the same as colour.",
                Code.NOT_READY,
            )
        return image
