"""The camera's messages, paired by stamp and placed by `/tf`."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.graph import CAMERA_INFO, COLOUR, DEPTH, LENS
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.robot.panda import BASE_FRAME
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.messages import (
    STAMP_TOLERANCE,
    from_colour,
    from_depth,
    from_info,
    seconds,
)
from se3flow_ros.sensing.sam2 import Prompt
from se3flow_ros.tracking.report import Shot

QUEUE_SECONDS = 10.0
QUEUE_BYTES = 256 << 20
"""Each topic's queue must outlast SAM2, whose mask arrives with the stamp of an older image."""
STRAGGLERS = 3
"""Images in a row that are dropped for being older than the last, before time is taken to have
jumped back."""
LAG = 15
"""Colour images by which depth or a transform may be behind."""


@dataclass(frozen=True)
class Stamped:
    """A shot, with what publishing its results needs."""

    shot: Shot
    source: Any
    """The colour image's header."""
    header: Any
    """The same in the output frame."""
    T_output_camera: np.ndarray


class Shots:
    """Keeps the recent messages, and decodes only those that are asked for."""

    def __init__(self, node: BaseNode, transforms: Transforms, output_frame: str) -> None:
        self._node, self._transforms, self._output_frame = node, transforms, output_frame
        self._queues: dict[str, deque[tuple[float, Any]]] = {COLOUR: deque(), DEPTH: deque()}
        self._late, self._lock = dict.fromkeys(self._queues, 0), threading.Lock()
        self._fresh: deque[Any] = deque(maxlen=LAG)
        self._info: Any = None
        self._colour_topic = node.resolve_topic_name(COLOUR)
        self._fault: Se3FlowError | None = None
        # The arm and the planners learn the camera's frame here, and so need none of its topics.
        self._lens, self._lens_output = "", node.output(String, LENS, LATCHED)
        node.sensor_input(Image, COLOUR, lambda image: self._add(COLOUR, image))
        node.sensor_input(Image, DEPTH, lambda image: self._add(DEPTH, image))
        node.sensor_input(CameraInfo, CAMERA_INFO, lambda info: setattr(self, "_info", info))

    def newest(self) -> Stamped | None:
        """The newest whole frame that has not been given out. Those before it are dropped."""
        self._check()
        with self._lock:
            fresh = list(self._fresh)
        for place, colour in reversed(list(enumerate(fresh))):
            try:
                taken, self._fault = self._placed(colour), None
            except Se3FlowError as error:
                # The newest image's depth is usually still on its way, and that is no fault.
                if error.code != Code.NOT_READY or place < len(fresh) - 1:
                    self._fault = error
                if error.code == Code.NOT_READY:
                    continue
                taken = None
            with self._lock:
                while any(image is colour for image in self._fresh):
                    self._fresh.popleft()
            if taken:
                return taken
            break
        if self._fault:
            raise Se3FlowError(str(self._fault), self._fault.code)
        return None

    def at(self, stamp: float) -> Stamped:
        """The frame taken at `stamp`."""
        self._check()
        return self._placed(self._nearest(COLOUR, stamp, "the mask's"))

    def pixel(self, click: Any, taken: Stamped) -> Prompt:
        """Where a `PointStamped` is in a frame."""
        T_camera_fixed = self._transforms.lookup(taken.source.frame_id, click.header.frame_id)
        point = (T_camera_fixed @ [click.point.x, click.point.y, click.point.z, 1])[:3]
        if not point[2] > 0:
            raise Se3FlowError("The clicked point is behind the camera.")
        intrinsics = taken.shot.frame.intrinsics
        return Prompt(tuple(intrinsics.distort((intrinsics.K @ point)[:2] / point[2]).tolist()))

    def _check(self) -> None:
        heard = {**self._queues, CAMERA_INFO: self._info}
        if silent := [self._node.resolve_topic_name(topic) for topic in heard if not heard[topic]]:
            raise Se3FlowError(f"Nothing arrives on {', '.join(silent)}.", Code.NOT_READY)

    def _placed(self, colour: Any) -> Stamped:
        source, stamp, info = colour.header, seconds(colour.header), self._info
        depth = self._nearest(DEPTH, stamp, "the colour image's")
        self._transforms.check_registered(source.frame_id, depth.header.frame_id)
        header = Header(stamp=source.stamp, frame_id=self._output_frame or source.frame_id)
        T_output_camera = self._transforms.lookup(header.frame_id, source.frame_id, stamp)
        camera = self._camera(source.frame_id, header.frame_id, stamp)
        frame = Frame(from_colour(colour), from_depth(depth), from_info(info, self._colour_topic))
        return Stamped(Shot(frame, stamp, *camera), source, header, T_output_camera)

    def _camera(self, lens: str, output: str, stamp: float) -> tuple[np.ndarray | None, bool]:
        """Its pose in the robot's base or else the output frame, and whether it was at rest."""
        world = BASE_FRAME if self._transforms.joins(BASE_FRAME, lens) else output
        return (None, True) if world == lens else self._transforms.camera(world, lens, stamp)

    def _add(self, topic: str, image: Any) -> None:
        with self._lock:
            queue, stamp = self._queues[topic], seconds(image.header)
            self._late[topic] = self._late[topic] + 1 if queue and stamp < queue[-1][0] else 0
            if 0 < self._late[topic] <= STRAGGLERS:
                return
            if self._late[topic]:
                queue.clear()
            queue.append((stamp, image))
            while len(queue) > 2 and (
                stamp - queue[0][0] > QUEUE_SECONDS or len(queue) * len(image.data) > QUEUE_BYTES
            ):
                queue.popleft()
            if topic == COLOUR:
                self._fresh.append(image)
                if self._lens != image.header.frame_id:
                    self._lens = image.header.frame_id
                    self._lens_output.publish(String(data=self._lens))
        self._node.wake.set()

    def _nearest(self, topic: str, stamp: float, whose: str) -> Any:
        with self._lock:
            nearest, image = min(reversed(self._queues[topic]), key=lambda one: abs(one[0] - stamp))
        if (gap := abs(nearest - stamp)) > STAMP_TOLERANCE:
            raise Se3FlowError(
                f"The nearest image on {self._node.resolve_topic_name(topic)} is {gap:.3g} s from "
                f"{whose} stamp. A mask needs its image's stamp, and depth the same as colour.",
                Code.NOT_READY,
            )
        return image
