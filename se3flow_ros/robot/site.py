"""What is fixed about one installation of the arm."""

from dataclasses import dataclass, field

import numpy as np

from se3flow_ros.robot.limits import PANDA, Limits
from se3flow_ros.robot.panda import T_TCP_CAMERA


@dataclass(frozen=True)
class Site:
    """The model, the box that it must stay in, and where its camera is."""

    limits: Limits = PANDA
    walls: np.ndarray | None = None
    """(2, 3) the lowest and the highest corner, in the base frame."""
    T_tcp_camera: np.ndarray = field(default_factory=lambda: T_TCP_CAMERA)
