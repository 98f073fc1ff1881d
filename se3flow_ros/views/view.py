"""The view planner's answer."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class View:
    """A place for the camera."""

    pose: np.ndarray
    """(4, 4) `T_base_camera`, for the optical frame."""
    expected_trace: float
    """Of the rotation covariance after this view, in square radians."""
    travel: float
    """Radians of joint motion to get there."""
