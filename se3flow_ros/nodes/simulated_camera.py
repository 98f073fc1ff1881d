"""The camera node's frames of the simulated cell, whose state the arm node publishes."""

from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.time import Time

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.msg import SimState
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.simulation import SIM_STATE, SimConfig
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sim.camera import SimCamera


class SimFeed:
    """A `Feed`."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._config = node, node.config("sim", SimConfig)
        self._world = self._config.world()
        self._camera: SimCamera | None = None
        self._state: Any = None
        self._shown = -np.inf
        node.input(SimState, SIM_STATE, self._on_state, 1)

    def next(self) -> tuple[Frame, Any] | None:
        """See `Feed`."""
        if (state := self._state) is None:
            raise Se3FlowError(f"Nothing arrives on {SIM_STATE}. Is the arm node running?")
        if abs(state.time - self._shown) * self._config.frame_rate < 1:
            return None
        # An OpenGL context belongs to the thread that made it.
        self._camera = self._camera or SimCamera(self._world)
        self._shown = state.time
        self._world.set_state(np.array(state.qpos))
        stamp = Time.from_msg(state.header.stamp) + Duration(seconds=self._config.latency)
        return self._camera.grab(), stamp.to_msg()

    def close(self) -> None:
        """See `Feed`."""
        if self._camera:
            self._camera.close()

    def _on_state(self, state: Any) -> None:
        self._state = state
        self._node.wake.set()
