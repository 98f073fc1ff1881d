"""What goes into tracking for each frame, and what comes out for each object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.lazy import lazy
from se3flow_ros.sensing.frame import Frame


class State(IntEnum):
    """`msg/Belief.msg` has the same numbers."""

    SEARCHING = 0
    """Not seen yet."""
    TRACKING = 1
    """Measured in this frame."""
    LOST = 2
    """Seen before, and not now."""
    OCCLUDED = 3
    """Something stands in front of where it is predicted to be."""


@dataclass(frozen=True)
class Shot:
    """A frame, with when and from where it was taken."""

    frame: Frame
    stamp: float
    """Seconds."""
    T_world_camera: np.ndarray | None = None
    """In any frame that stands still, if it is known."""
    at_rest: bool = True
    """Whether the camera was. In motion its latency makes its pose wrong."""

    @lazy
    def camera(self) -> np.ndarray:
        """An unknown pose is taken as fixed, so that the camera's motion counts as the object's."""
        return np.eye(4) if self.T_world_camera is None else self.T_world_camera


@dataclass(frozen=True)
class Report:
    """One object in one frame."""

    state: State
    belief: Belief | None = None
    """In the optical frame, while it is tracked or occluded."""
    reason: str = ""
    """Why it is not tracked."""
    settled: bool = True
    """False while a new view of it has yet to be weighed."""
    mask: Callable[[], np.ndarray] | None = None
    """Gives the (H, W) pixels that show it, while it is tracked."""
