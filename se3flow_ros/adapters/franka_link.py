"""One connection to a Franka robot and its hand, through franky.

libfranka waits for ever on a robot that stalls, even while it is destroyed. So every call is made
on a thread that can be abandoned, and the robot's state is watched from outside.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as Overdue
from dataclasses import dataclass
from typing import Any

import numpy as np

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import invert
from se3flow_ros.robot import hand
from se3flow_ros.robot.kinematics import T_TCP_FLANGE

CONNECT_SECONDS = 8.0
SILENCE = 0.5
"""Seconds without a new state after which the robot counts as lost."""
HAND_SILENCE = 2.0
PERIOD = 0.01
WHEELS = "https://timschneider42.github.io/franky/whl"


@dataclass(frozen=True)
class FrankaConfig:
    """The real arm, where `arm.driver` is `franky`."""

    address: str = ""
    """The robot's FCI address. It has no default."""
    dynamics: float = 0.1
    """The share of each joint's top speed, acceleration and jerk that is used."""
    payload: float = 0.12
    """Kilograms of the camera and its bracket, unless Desk's end effector includes them."""
    collision_force: float = 30.0
    """Newtons at the hand that trip the robot's reflex."""
    collision_torque: float = 20.0
    """The same at a joint, in newton metres."""
    realtime: bool = True
    """Whether a real-time kernel is required. Turn it off only for a simulated robot."""

    def __post_init__(self) -> None:
        if not (0 < self.dynamics <= 1 and 0 <= self.payload <= 2):
            raise Se3FlowError("Give dynamics above 0 and up to 1, and a payload up to 2 kg.")
        if not (0 < self.collision_force <= 100 and 0 < self.collision_torque <= 100):
            raise Se3FlowError("Give collision thresholds above 0 and up to 100.")


@dataclass(frozen=True)
class Reading:
    """The arm's state when it was last heard of."""

    heard: float
    """By `time.monotonic`."""
    joints: np.ndarray
    velocities: np.ndarray
    mode: str
    """The name of libfranka's `RobotMode`."""
    errors: str


def load_franky() -> Any:
    """The library."""
    try:
        import franky
        from franky import Robot  # noqa: F401
    except ImportError as error:
        raise Se3FlowError(
            f"franky cannot be imported ({error}). Install franky-control; the package that is "
            "called franky is another one."
        ) from error
    return franky


def aside(job: Callable[[], Any]) -> Future[Any]:
    """Run `job` on a thread that does not hold up the end of the program."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            # A traceback would keep the robot alive, and so its one connection taken.
            future.set_exception(error.with_traceback(None))

    threading.Thread(target=run, daemon=True).start()
    return future


class Link:
    """Connects, or raises an error that says what to mend. It moves nothing."""

    def __init__(self, config: FrankaConfig) -> None:
        if not config.address:
            raise Se3FlowError("Give the robot's address, as robot:=ADDRESS or franka.address.")
        self._franky, self._config = load_franky(), config
        self._closed, self._lost = threading.Event(), ""
        try:
            self.robot, self.gripper = aside(self._connect).result(CONNECT_SECONDS)
        except Exception as error:
            raise Se3FlowError(self._explain(error), Code.FAULT) from error
        self.reading: Reading = None  # type: ignore[assignment]
        self.fingers: Any = None
        """libfranka's `GripperState`."""
        self.fingers_heard = self._opened = time.monotonic()
        self._watchers = [aside(self._watch_arm), aside(self._watch_hand)]
        while not (self.reading and self.fingers):
            if lost := self.lost():
                self.close()
                raise Se3FlowError(lost, Code.FAULT)
            time.sleep(PERIOD)

    def lost(self) -> str:
        """Why the connection is of no more use, if so."""
        if not self._lost and self._silent():
            # This process may have been the one that stalled.
            time.sleep(10 * PERIOD)
            failed = [str(one.exception()) for one in self._watchers if one.done()]
            if self._silent():
                self._lost = f"The robot at {self._config.address} has stopped answering."
                self._lost += f" ({failed[0]})" if failed else ""
        return self._lost

    def close(self) -> None:
        """Let go of the robot, waiting a moment at most."""
        self._closed.set()
        self._lost = self._lost or "The connection is closed."
        held = [self.robot, self.gripper]
        self.robot = self.gripper = None
        for ending in (*self._watchers, aside(held.clear)):
            try:
                ending.exception(SILENCE)
            except Overdue:
                break

    def _silent(self) -> bool:
        now, heard = time.monotonic(), self.reading.heard if self.reading else self._opened
        return now - heard > SILENCE or now - self.fingers_heard > HAND_SILENCE

    def _connect(self) -> tuple[Any, Any]:
        franky, config = self._franky, self._config
        robot = franky.Robot(
            config.address,
            relative_dynamics_factor=config.dynamics,
            default_torque_threshold=config.collision_torque,
            default_force_threshold=config.collision_force,
            realtime_config=getattr(
                franky.RealtimeConfig, "Enforce" if config.realtime else "Ignore"
            ),
        )
        T_flange_tcp = invert(T_TCP_FLANGE)
        if np.abs(robot.state.F_T_EE.matrix - T_flange_tcp).max() > 0.003:
            raise Se3FlowError(
                "The end effector in Desk is not the Franka Hand with its own fingers, for which "
                "paths are planned. Choose that under Settings, End-Effector."
            )
        x, y, z = np.square(hand.CAMERA_HALF_SIZE) * config.payload / 3
        robot.set_load(
            config.payload,
            (T_flange_tcp @ [*hand.CAMERA_CENTRE, 1])[:3].tolist(),
            (np.eye(3) * 2 * (x + y + z) / 3).flatten().tolist(),
        )
        return robot, franky.Gripper(config.address)

    def _explain(self, error: Exception) -> str:
        franky, address = self._franky, self._config.address
        if isinstance(error, Se3FlowError):
            return str(error)
        if isinstance(error, franky.IncompatibleVersionException):
            return (
                f"This franky was built for another robot ({error}). PyPI's wheel speaks to a "
                "current FR3. A Panda needs the libfranka 0.9.2 build: pip install "
                f"--force-reinstall --no-deps franky-control --index-url {WHEELS}/libfranka-0.9.2/"
            )
        if isinstance(error, franky.RealtimeException):
            return (
                f"The arm needs a PREEMPT_RT kernel and a user with rtprio 99 ({error}). Run the "
                "arm node on a machine that has them."
            )
        if isinstance(error, franky.CommandException):
            return (
                f"The robot at {address} refuses commands ({error}). Unlock its joints, release "
                "the user stop, and clear its errors in Desk."
            )
        return (
            f"The robot at {address} does not answer ({error or 'timed out'}). Check the address "
            "and the cable, activate FCI in Desk, and end any other program that is connected."
        )

    def _watch_arm(self) -> None:
        robot, last = self.robot, None
        while not self._closed.wait(PERIOD):
            state = robot.state
            # During a motion franky hands out its last state, however old.
            if (clock := state.time.to_msec()) != last:
                errors = str(state.current_errors).strip("[]").replace('"', "")
                joints, velocities = np.array(state.q), np.array(state.dq)
                mode, last = state.robot_mode.name, clock
                self.reading = Reading(time.monotonic(), joints, velocities, mode, errors)

    def _watch_hand(self) -> None:
        gripper = self.gripper
        while not self._closed.wait(PERIOD):
            self.fingers = gripper.state
            self.fingers_heard = time.monotonic()
