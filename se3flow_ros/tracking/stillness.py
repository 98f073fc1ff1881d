"""Whether an object's pixels have changed. While they have not, its pose is left alone."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.window import Window

BLOCK = 4
"""Pixels along the blocks over which noise is averaged away."""
COLOUR_NOISE = 0.015


class Stillness:
    """Noise differs as much from the last frame as from the first. Motion adds up."""

    def __init__(self, window: Window, mask: Tensor, noise: float) -> None:
        self._first = self._last = window
        self._noise = noise
        self._blocks = _pooled(mask[None].float())[0] > 0
        self._flicker, self._frames = torch.zeros(2, device=mask.device), 0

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

    def _change(self, before: Window, after: Window) -> Tensor:
        """(2,) of depth and of colour, in units of a usual camera's noise."""
        known = torch.stack([before.depth > 0, after.depth > 0])
        # An edge pixel flies between two surfaces, and a hole may come and go.
        depth = ((after.depth - before.depth) / self._noise).clamp(-6, 6) * known.all(0)
        exposure = (before.colour.mean() / after.colour.mean().clamp(min=1e-3)).clamp(0.7, 1.4)
        colour = (exposure * after.colour - before.colour).permute(2, 0, 1) / COLOUR_NOISE
        holes = known[0].float() - known[1].float()
        squares = _pooled(torch.cat([depth[None], holes[None], colour]))[:, self._blocks].square()
        return torch.stack([squares[:2].sum(0).mean(), squares[2:].mean()]).sqrt()


def _pooled(layers: Tensor) -> Tensor:
    return F.avg_pool2d(layers, BLOCK, ceil_mode=True)
