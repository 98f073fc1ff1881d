"""The grasp planner's answer."""

from dataclasses import dataclass

import numpy as np

from se3flow_ros.frames.poses import shift

APPROACH = 0.1
"""Metres that the open hand travels straight before it closes."""
LIFT = 0.16
"""Metres that the hand then rises; the object may sag in the fingers."""


@dataclass(frozen=True)
class Grasp:
    """A place to close the hand."""

    pose: np.ndarray
    """(4, 4) `T_base_tcp`."""
    width: float
    """Expected metres between the pads once they hold."""
    chance: float
    """That it lifts the object, over all that the belief allows."""
    source: str = "flow"
    """`flow`, or `mesh` for a pinch that was sampled on the mesh."""

    @property
    def pregrasp(self) -> np.ndarray:
        """(4, 4) where the approach starts."""
        return self.pose @ shift(z=-APPROACH)
