"""The pose flow's architecture. It is stored with the weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FlowConfig:
    """A field that a stored flow lacks takes its default, so the defaults never change."""

    width: int = 128
    blocks: int = 3
    heads: int = 4
    points: int = 256
    point_tokens: int = 64
    neighbours: int = 12
    image_size: int = 84
    """Pixels along DINOv2's input, a multiple of its 14-pixel patch; 0 for a flow without it."""
    image_features: int = 384
    velocity: bool = False
    """Whether the network gives the velocity, as in the paper, and not the path's end."""
    colour: bool = True
    """Whether the points have their colours."""
    masked: bool = True
    """Whether attention leaves out the patches that show only background."""
    map_size: int = 0
    """Pixels along the point map, a multiple of 16; 0 for a flow on a cloud and DINOv2."""
    anchors: int = 0
    """Places on the object among which a point map's tokens vote."""
    category: bool = False
    """Whether the object's size is unknown, so that the flow gives it too."""
