"""franky-sim's FR3 with the demo mug, on loopback, in a process of its own.

franky-sim raises no reflex, has no user stop and never answers a gripper command that is stopped.
Those are added here, in libfranka's protocol. Each line on stdin calls a method of `Cell`.
"""

import json
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from importlib.metadata import version
from xml.etree.ElementTree import SubElement

import numpy as np
import pytest

from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sim.world import LiftJudge, World

SEED = 202


def rim(world):
    """A pinch on the mug's rim."""
    return make_pose(np.diag([1.0, -1.0, -1.0]), world.true_pose()[:3, 3] + [0, 0.04, 0.085])


def above_rim(world):
    return next(kinematics.solutions(shift(z=0.1) @ rim(world), panda.HOME))


class Server:
    def __init__(self, process):
        self.process, self.address = process, json.loads(process.stdout.readline())

    def __call__(self, *call):
        print(json.dumps(call), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@contextmanager
def serving(*options, prefix=()):
    """Options: `ros` publishes sim/state; `rim` starts the hand above the mug."""
    if int(version("pin").split(".")[0]) < 3:
        pytest.skip("franky-sim needs Pinocchio 3, whose wheels need NumPy 2")
    command = [*prefix, sys.executable, __file__, *options]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    try:
        yield Server(process)
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.communicate()


class Cell:
    def __init__(self, options):
        import franky_sim
        from franky_sim import franka_robot_protocol as protocol
        from franky_sim.mujoco_simulator import MujocoSimulator

        self.world, self.protocol, self.judge = World(SEED), protocol, LiftJudge()
        start = above_rim(self.world) if "rim" in options else self.world.data.qpos[:7]
        self.sim = MujocoSimulator()
        self.sim.init()
        self.robot = self.sim.add_robot(initial_q=start.tolist(), initial_hand_width=0.08)
        # The stock fingers are so soft that they press a thin rim with 3 N.
        self.robot._kp_hand[:] = 20_000
        self._add_mug()
        self.server = franky_sim.SimulationServer(self.sim)
        self.server.init()
        self.sim.model.dof_armature[7:9], self.sim.model.dof_damping[7:9] = 2, 300
        self.sim.data.qpos[9:] = self._mug = self.world.data.qpos[9:].copy()
        self.arm, self.hand = self.robot.server, self.robot.server.gripper_server
        self.mode, self.ticks, self.stops, self.grips = None, deque(maxlen=60_000), [], []
        self.trace = []
        self._add_faults()

    def _add_mug(self):
        self.sim.scene.find("option").attrib.update(cone="elliptic", impratio="10")
        mug, parts = SubElement(self.sim.worldbody, "body", pos="2 0 0.1"), self.world.target.parts
        SubElement(mug, "freejoint")
        for number, part in enumerate(parts):
            vertices = " ".join(map(str, part.ravel()))
            SubElement(self.sim.scene.find("asset"), "mesh", name=f"m{number}", vertex=vertices)
            mass = str(self.world.target.mass / len(parts))
            SubElement(mug, "geom", type="mesh", mesh=f"m{number}", mass=mass, solref="0.005 1")

    def _add_faults(self):
        from franky_sim import franka_gripper_protocol as grip

        arm, hand, protocol = self.arm, self.hand, self.protocol
        stop_arm, stop_hand, grasp = protocol.StopMoveCommand.handle, hand.stop, hand.start_grasp
        recover = protocol.AutomaticErrorRecoveryCommand.handle

        def state():
            errors = tuple(self.mode == protocol.RobotMode.kReflex and n == 7 for n in range(41))
            changes = {"robot_mode": self.mode, "errors": errors, "reflex_reason": errors}
            return arm.robot_state.replace(**changes if self.mode else {}).pack_state()

        def on_hand_stop(*request):
            self.stops.append(time.monotonic())
            if hand._pending_command_id is not None:
                pending = hand._pending_tcp_socket, hand._pending_command_type
                aborted = grip.GripperCommandStatus.kAborted
                protocol.BaseCommand.send_response(
                    *pending, hand._pending_command_id, aborted, b"", "H", "H"
                )
            stop_hand(*request)

        arm._get_state_bytes, hand.stop = state, on_hand_stop
        hand.start_grasp = lambda *request: (self.grips.append(request[2]), grasp(*request))
        protocol.StopMoveCommand.handle = lambda *request: (
            self.stops.append(time.monotonic()),
            stop_arm(*request),
        )
        protocol.AutomaticErrorRecoveryCommand.handle = lambda *request: (
            self.set_mode(None),
            recover(*request),
        )

    def reflex(self):
        motion, protocol = self.arm.current_motion_id, self.protocol
        self.arm.stop_motion(send_preemption_signal=False)
        self.arm.reset_current_motion_id()
        self.set_mode("kReflex")
        if motion:
            protocol.BaseCommand.send_response(
                self.arm._tcp_socket,
                protocol.RobotCommand.kMove,
                motion,
                protocol.MoveStatus.kReflexAborted,
            )

    def set_mode(self, name):
        self.mode = name and self.protocol.RobotMode[name]

    def pretend_version(self, version):
        from franky_sim.franka_server import ConnectCommand

        answer = struct.pack("<H", version)
        ConnectCommand.handle = lambda command, *_, **__: command.reply(1, answer)

    def place_mug(self, x=0.0):
        self.sim.data.qpos[9:], self.sim.data.qvel[9:] = self._mug + x * np.eye(7)[0], 0

    def status(self):
        return {
            "joints": self.sim.data.qpos[:9].tolist(),
            "moving": bool(self.arm.current_motion_id),
            "height": self.judge.height,
            "grips": self.grips,
            "payload": self.robot.m_load,
        }

    def take_trace(self):
        """The commanded angles, every 10 ms of motion since the last call."""
        trace, self.trace = self.trace, []
        return trace

    def stop_delay(self, since):
        """The robot's milliseconds from a moment to the first stop command after it."""
        stop = next((stop for stop in self.stops if stop > since), None)
        return stop and sum(since < tick < stop for tick in self.ticks)

    def run(self, publish):
        calls = queue.SimpleQueue()
        threading.Thread(target=lambda: [*map(calls.put, sys.stdin), calls.put(None)]).start()
        print(json.dumps(self.robot.hostname), flush=True)
        for tick in range(10**9):
            self.server.run_once()
            self.ticks.append(time.monotonic())
            if tick % 10 == 0 and self.arm.current_motion_id:
                self.trace.append(self.robot.state.q_d)
            if tick % 50 == 0:
                self.world.set_state(self.sim.data.qpos)
                self.judge.watch(self.world, self.sim.data.time)
                publish(self.sim.data)
            if not calls.empty():
                if (line := calls.get()) is None:
                    return
                name, *arguments = json.loads(line)
                print(json.dumps(getattr(self, name)(*arguments)), flush=True)


class LoopbackSocket(socket.socket):
    def bind(self, address):
        super().bind(("127.0.0.1" if address[0] == "0.0.0.0" else address[0], address[1]))


def state_publisher():
    import rclpy

    from se3flow_ros.msg import SimState

    rclpy.init()
    node = rclpy.create_node("franka_server", namespace="se3flow")
    output = node.create_publisher(SimState, "sim/state", 5)

    def publish(data):
        state = SimState(time=data.time, qpos=data.qpos.tolist())
        state.header.stamp = node.get_clock().now().to_msg()
        output.publish(state)

    return publish


if __name__ == "__main__":
    socket.socket = LoopbackSocket
    Cell(sys.argv).run(state_publisher() if "ros" in sys.argv else lambda data: None)
