"""Whether an object's pixels have changed. While they have not, its pose is left alone."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from se3flow_ros.kernels.stillness import change
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.window import Window


class Stillness:
    """Noise differs as much from the last frame as from the first. Motion adds up."""

    def __init__(self, window: Window, mask: Tensor, noise: float) -> None:
        self._first = self._last = window
        self._mask, self._noise, self._flicker, self._frames = mask, noise, np.zeros(2), 0

    def holds(self, frame: Frame) -> bool:
        """Whether the next frame shows what the first did."""
        first = self._first
        if frame.depth.shape != first.frame.depth.shape:
            return False
        window = replace(first, frame=frame)
        step, drift = self._change(self._last, window), self._change(first, window)
        self._last, self._frames = window, self._frames + 1
        self._flicker += (step - self._flicker) / min(self._frames, 100)
        return bool(((step < 2.5) & (drift < 1.5 * self._flicker + 0.15)).all())

    def _change(self, before: Window, after: Window) -> np.ndarray:
        images = before.depth, before.colour, after.depth, after.colour
        return np.array(change(*images, self._mask, self._noise))
