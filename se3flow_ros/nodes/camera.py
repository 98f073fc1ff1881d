"""The camera node: the wrist camera's images, from the simulated cell."""

from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.msg import SimState
from se3flow_ros.nodes.base import BaseNode, spin
from se3flow_ros.nodes.graph import CAMERA_INFO, COLOUR, DEPTH
from se3flow_ros.nodes.images import to_camera_info, to_image
from se3flow_ros.nodes.simulation import SIM_STATE, SimConfig
from se3flow_ros.robot.panda import CAMERA_FRAME
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import World


class CameraNode(BaseNode):
    """Each frame has the stamp of the state that it shows."""

    def __init__(self) -> None:
        super().__init__("camera")
        self._config = self.config("sim", SimConfig)
        self._world = World(self._config.seed)
        self._camera: SimCamera | None = None
        self._state: Any = None
        self._shown = -np.inf
        self._colour, self._depth = self.output(Image, COLOUR, 2), self.output(Image, DEPTH, 2)
        self._info = self.output(CameraInfo, CAMERA_INFO)
        self.input(SimState, SIM_STATE, self._on_state, 1)

    def work(self) -> None:
        """Publish a frame when one is due."""
        if (state := self._state) is None:
            raise Se3FlowError(f"Nothing arrives on {SIM_STATE}. Is the arm node running?")
        if abs(state.time - self._shown) * self._config.frame_rate < 1:
            return
        # An OpenGL context belongs to the thread that made it.
        self._camera = self._camera or SimCamera(self._world)
        self._shown = state.time
        self._world.set_state(np.array(state.qpos))
        frame, header = self._camera.grab(), Header(stamp=state.header.stamp, frame_id=CAMERA_FRAME)
        self._info.publish(to_camera_info(header, frame))
        self._depth.publish(to_image(header, frame.depth, "32FC1"))
        self._colour.publish(to_image(header, frame.colour, "rgb8"))

    def close(self) -> None:
        """Free the renderer."""
        if self._camera:
            self._camera.close()

    def _on_state(self, state: Any) -> None:
        self._state = state
        self.wake.set()


def main() -> int:
    """Run the node."""
    return spin(CameraNode)
