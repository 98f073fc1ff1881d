"""The grasp planner's answer."""

from dataclasses import dataclass

import numpy as np

from se3flow_ros.frames.poses import shift

APPROACH = 0.1
"""Metres that the open hand travels straight before it closes."""


@dataclass(frozen=True)
class Grasp:
    """A place to close the hand."""

    pose: np.ndarray
    """(4, 4) `T_base_tcp`."""
    width: float
    """Expected metres between the pads once they hold."""
    chance: float
    """The belief's mass under which the hand comes in freely and closes on opposing faces."""

    @property
    def pregrasp(self) -> np.ndarray:
        """(4, 4) where the approach starts."""
        return self.pose @ shift(z=-APPROACH)
