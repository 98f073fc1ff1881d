"""The mask node: SAM2, when a prompt or the pose node asks for it."""

import array
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from se3flow_ros import srv
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.networks import choose_device
from se3flow_ros.nodes.base import BaseNode, spin
from se3flow_ros.nodes.graph import COLOUR
from se3flow_ros.nodes.images import to_image
from se3flow_ros.nodes.objects import ObjectList, topic
from se3flow_ros.nodes.parameters import ComputeConfig
from se3flow_ros.nodes.segmenter import SEGMENT
from se3flow_ros.nodes.watchdog import Heartbeat
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.sensing.messages import from_colour
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2, Sam2Config

MOST_POINTS = 256


@dataclass(frozen=True)
class MaskConfig:
    """The mask node."""

    prompts: tuple[str, ...] = ()
    """Prompts for the first image, as `NAME=X,Y` or `NAME=LEFT,TOP,RIGHT,BOTTOM`."""
    follow: bool = False
    """Whether SAM2 goes on masking a prompted object in every image that it can keep up with. It
    always does for a category, and when `estimate.selection` is not `belief`."""


class MaskNode(BaseNode):
    """Always takes the newest image, so a slow SAM2 drops frames and builds up no delay."""

    def __init__(self) -> None:
        super().__init__("mask")
        config = self.config("mask", MaskConfig)
        self._opening = dict(map(_parse, config.prompts))
        self._follow = (
            config.follow or self.config("estimate", EstimateConfig).selection != "belief"
        )
        device = choose_device(self.config("compute", ComputeConfig).device)
        self._sam2 = Sam2(device, self.config("sam2", Sam2Config))
        # The first calls take their memory, and several times as long.
        grey = np.full((480, 640, 3), 128, np.uint8)
        self._sam2.mask(grey, Prompt((200, 200, 300, 300)))
        self._sam2.readings(grey, np.full((8, 2), 200.0))
        self._image: Any = None
        self._done: Any = None
        self._outputs: dict[str, Any] = {}
        self._trackers: dict[str, MaskTracker] = {}
        self._prompted: dict[str, tuple[Prompt, Any]] = {}
        self._objects = ObjectList(self, self._add)
        self.sensor_input(Image, COLOUR, self._on_image)
        self.serve(srv.Prompt, "prompt", self._on_prompt)
        self.serve_slowly(srv.Segment, SEGMENT, self._on_segment)
        self._heartbeat = Heartbeat(self, "mask")

    def close(self) -> None:
        """See `BaseNode`."""
        self._heartbeat.end()

    def work(self) -> None:
        """Mask the prompted objects in the images they were prompted in, and those followed."""
        if (image := self._image) is None:
            raise Se3FlowError(f"Nothing arrives on {self.resolve_topic_name(COLOUR)}.")
        fresh, self._done = image is not self._done, image
        for name, output in list(self._outputs.items()):
            if name in self._opening and output.get_subscription_count():
                self._prompted[name] = self._opening.pop(name), image
            if name in self._prompted:
                prompt, shown = self._prompted.pop(name)
                tracker = MaskTracker(self._sam2, prompt)
                if self._follow or PreparedObject.load(Path(self._objects.folders[name])).category:
                    self._trackers[name] = tracker
                self.attempt(name, partial(self._mask, name, tracker, shown))
            elif fresh and name in self._trackers:
                self.attempt(name, partial(self._mask, name, self._trackers[name], image))

    def _mask(self, name: str, tracker: MaskTracker, image: Any) -> None:
        mask = tracker.update(from_colour(image))
        if output := self._outputs.get(name):
            output.publish(to_image(image.header, mask.astype(np.uint8) * 255, "mono8"))

    def _add(self, name: str) -> Callable[[], None]:
        def remove() -> None:
            self.destroy_publisher(self._outputs.pop(name))
            self._trackers.pop(name, None)
            self._prompted.pop(name, None)
            self.problem(name, "")

        self._outputs[name] = self.output(Image, topic(name, "mask"), 2)
        return remove

    def _on_image(self, image: Any) -> None:
        self._image = image
        if self._trackers or self._opening:
            self.wake.set()

    def _on_prompt(self, request: Any, _: Any) -> None:
        name, prompt = self._objects.resolve(request.object), Prompt(tuple(request.coordinates))
        if (image := self._image) is None:
            raise Se3FlowError(
                f"Nothing arrives on {self.resolve_topic_name(COLOUR)}.", Code.NOT_READY
            )
        prompt.corners(*from_colour(image).shape[:2])
        self._prompted[name] = prompt, image
        self.wake.set()

    def _on_segment(self, request: Any, response: Any) -> None:
        colour, points = from_colour(request.image), np.array(request.points)
        if not len(points):
            masks = self._sam2.mask(colour, Prompt(tuple(request.prompt)))
        elif len(points) % 2 or len(points) > 2 * MOST_POINTS or not np.isfinite(points).all():
            raise Se3FlowError(f"Give up to {MOST_POINTS} points, as pairs of finite numbers.")
        else:
            masks = self._sam2.readings(colour, points.reshape(-1, 2))
        response.masks = array.array("B", np.packbits(masks).tobytes())


def _parse(text: str) -> tuple[str, Prompt]:
    name, _, numbers = text.partition("=")
    try:
        return name, Prompt(tuple(map(float, numbers.split(","))))
    except ValueError as error:
        raise Se3FlowError(
            f"Write the prompt '{text}' as NAME=X,Y or with four numbers."
        ) from error


def main() -> int:
    """Run the node."""
    return spin(MaskNode)
