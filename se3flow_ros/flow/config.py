"""The pose flow's architecture. It is stored with the weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FlowConfig:
    """The defaults train in minutes on two cores."""

    width: int = 128
    blocks: int = 3
    heads: int = 4
    points: int = 256
    point_tokens: int = 64
    neighbours: int = 12
    image_size: int = 84
    """Pixels along DINOv2's input; a multiple of its 14-pixel patch."""
    image_features: int = 384
