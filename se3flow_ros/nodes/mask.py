"""The mask node: SAM2 follows each prompted object."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from se3flow_ros import srv
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.networks import choose_device
from se3flow_ros.nodes.base import BaseNode, spin
from se3flow_ros.nodes.graph import COLOUR
from se3flow_ros.nodes.images import from_colour, to_image
from se3flow_ros.nodes.objects import ObjectList, topic
from se3flow_ros.nodes.parameters import ComputeConfig
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2, Sam2Config


@dataclass(frozen=True)
class MaskConfig:
    """The mask node."""

    prompts: tuple[str, ...] = ()
    """Prompts for the first image, as `NAME=X,Y` or `NAME=LEFT,TOP,RIGHT,BOTTOM`."""


class MaskNode(BaseNode):
    """Always takes the newest image, so a slow SAM2 drops frames and builds up no delay."""

    def __init__(self) -> None:
        super().__init__("mask")
        self._opening = dict(map(_parse, self.config("mask", MaskConfig).prompts))
        device = choose_device(self.config("compute", ComputeConfig).device)
        self._sam2 = Sam2(device, self.config("sam2", Sam2Config))
        self._image: Any = None
        self._done: Any = None
        self._outputs: dict[str, Any] = {}
        self._trackers: dict[str, MaskTracker] = {}
        self._prompted: dict[str, tuple[Prompt, Any]] = {}
        self._objects = ObjectList(self, self._add)
        self.sensor_input(Image, COLOUR, self._on_image)
        self.serve(srv.Prompt, "prompt", self._on_prompt)

    def work(self) -> None:
        """Start the new trackers on the images they were prompted in, then advance all."""
        if (image := self._image) is None:
            raise Se3FlowError(f"Nothing arrives on {self.resolve_topic_name(COLOUR)}.")
        fresh, self._done = image is not self._done, image
        for name in list(self._outputs):
            if name in self._opening:
                self._prompted[name] = self._opening.pop(name), image
            if name in self._prompted:
                prompt, shown = self._prompted.pop(name)
                self._trackers[name] = MaskTracker(self._sam2, prompt)
                self.attempt(name, partial(self._track, name, shown))
            elif name not in self._trackers:
                self.problem(name, "It has no mask until the prompt service shows it.")
            elif fresh:
                self.attempt(name, partial(self._track, name, image))

    def _track(self, name: str, image: Any) -> None:
        mask = self._trackers[name].update(from_colour(image))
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
