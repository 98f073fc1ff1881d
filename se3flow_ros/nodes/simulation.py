"""The simulated cell on ROS. The arm node steps its physics; the camera node mirrors them."""

import time
from dataclasses import dataclass

from std_msgs.msg import Header

from se3flow_ros.msg import SimState
from se3flow_ros.nodes.base import BaseNode
from se3flow_ros.nodes.joints import JointPublisher
from se3flow_ros.nodes.parameters import HandEyeConfig
from se3flow_ros.robot import panda
from se3flow_ros.sim.arm import TICK, SimArm
from se3flow_ros.sim.world import World

SIM_STATE = "sim/state"
TICKS_PER_STATE = 2


@dataclass(frozen=True)
class SimConfig:
    """The simulated cell."""

    seed: int = 0
    """Decides where the mug and the arm start, and how noisy the camera is."""
    frame_rate: float = 3.0
    """Frames a second from the camera. Without a GPU each takes about a tenth of a second."""
    latency: float = 0.0
    """Seconds by which the camera's stamps are late."""
    board: bool = False
    """Whether the calibration board lies on the table, in place of the mug."""

    def world(self) -> World:
        """At its start."""
        if not self.board:
            return World(self.seed)
        from se3flow_ros.sim.board import board_thing

        return World(self.seed, board_thing())


class SimulatedPanda:
    """A `Driver` that runs its arm in real time."""

    hardware, hindrance, top_speed = False, "", 2.0

    def __init__(self, node: BaseNode) -> None:
        self._node, self._world = node, node.config("sim", SimConfig).world()
        self.arm = SimArm(self._world, self._on_tick)
        self._ticks, self._due = 0, time.monotonic()
        self._state = node.output(SimState, SIM_STATE)
        calibrated = node.config("hand_eye", HandEyeConfig).file
        self._joints = JointPublisher(node, None if calibrated else panda.T_TCP_CAMERA)

    def idle(self) -> None:
        """See `Driver`."""
        self.arm.tick()

    def close(self) -> None:
        """See `Driver`."""

    def _on_tick(self) -> None:
        # After a stall the world carries on from where it was; it does not race to catch up.
        self._due = max(self._due + TICK, time.monotonic() - 5 * TICK)
        time.sleep(max(self._due - time.monotonic(), 0))
        self._ticks += 1
        if self._ticks % TICKS_PER_STATE or self._node.stopping.is_set():
            return
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=panda.BASE_FRAME)
        data = self._world.data
        self._joints.publish(header.stamp, data.qpos[:9], data.qvel[:9])
        self._state.publish(SimState(header=header, time=data.time, qpos=data.qpos.tolist()))
