"""A real Panda or FR3 with the Franka Hand. Imports no torch."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Event
from typing import Any

import numpy as np

from se3flow_ros.adapters.franka_link import FrankaConfig, Link, Reading, aside, load_franky
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.robot import hand
from se3flow_ros.robot.limits import PANDA, START_TOLERANCE, Limits

POLL = 0.005
"""Seconds between two looks at the stop request."""
SETTLE_SECONDS = 3.0
GRIP_SECONDS = 15.0
STILL = 0.01
"""Radians a second."""
LEAST_SHARE = 0.001
HELD_BY_HAND = {
    "UserStopped": "The user stop is pressed.",
    "Guiding": "The arm is being guided by hand.",
    "Other": "The robot is not ready. Are its joints unlocked?",
}


class FrankyArm:
    """An `Arm`. It connects when it is made and after a lost connection in `recover`."""

    def __init__(self, config: FrankaConfig, limits: Limits = PANDA) -> None:
        self._franky, self._config, self._limits = load_franky(), config, limits
        self._link, self._fault = Link(config), ""
        self.top_speed = float(config.dynamics * limits.velocity.min())
        """Radians a second that every joint may reach."""

    @property
    def reading(self) -> Reading:
        """The newest state."""
        return self._link.reading

    @property
    def fault(self) -> str:
        """See `Arm`."""
        if not self._fault:
            reading = self.reading
            if reading.mode == "Reflex" or reading.errors:
                self._fault = f"The robot's reflex stopped it: {reading.errors}."
            else:
                self._fault = self._link.lost()
        return self._fault

    @property
    def hindrance(self) -> str:
        """Why the robot takes no commands just now, though nothing is wrong with it."""
        return HELD_BY_HAND.get(self.reading.mode, "")

    @property
    def hand_trouble(self) -> str:
        """Why the hand cannot be opened, if so. Homing closes it, so that is left to the user."""
        if self._link.fingers.max_width > hand.MAX_WIDTH - 0.005:
            return ""
        return "The hand does not know its width. Home it in Desk, under Settings, End-Effector."

    def joints(self) -> np.ndarray:
        """See `Arm`."""
        return self.reading.joints

    def finger_width(self) -> float:
        """See `Arm`."""
        return float(self._link.fingers.width)

    def holding(self) -> bool:
        """See `Arm`."""
        return bool(self._link.fingers.is_grasped) and self.finger_width() > hand.EMPTY_WIDTH

    def follow(self, path: np.ndarray, speed: float, stop: Event) -> None:
        """See `Arm`."""
        self._check(stop)
        self._limits.check(path, self.joints(), speed)
        link, abort = self._link, Event()
        moving = aside(lambda: self._drive(link.robot, path, speed, abort))
        try:
            self._await(moving, stop)
        finally:
            abort.set()
            while not (moving.done() or link.lost()):
                time.sleep(POLL)
            self._settle()
        self._check(stop)
        if (miss := np.abs(self.joints() - path[-1]).max()) > START_TOLERANCE:
            self._fault = f"The arm stopped {miss:.2f} rad short of its goal."
            self._check(stop)

    def open(self, stop: Event) -> None:
        """See `Arm`."""
        self._check(stop)
        if self.hand_trouble:
            raise Se3FlowError(self.hand_trouble, Code.NOT_READY)
        widest = self._link.fingers.max_width
        self._grip(lambda gripper: gripper.move(widest, 2 * hand.FINGER_SPEED), stop)
        if self.finger_width() < widest - 0.005:
            raise Se3FlowError("Something keeps the hand from opening.", Code.NOT_READY)

    def close(self, force: float, stop: Event) -> None:
        """See `Arm`. Any width counts as a grasp for the hand, so that it keeps squeezing."""
        self._check(stop)
        self._grip(lambda gripper: gripper.grasp(0.0, hand.FINGER_SPEED, force, 1.0, 1.0), stop)

    def wait(self, seconds: float, stop: Event) -> None:
        """See `Arm`."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._check(stop)
            stop.wait(min(left, 10 * POLL))
        self._check(stop)

    def recover(self) -> None:
        """See `Arm`."""
        if self._link.lost():
            self._fault = self._link.lost()
            self._link.close()
            self._link = Link(self._config)
        link = self._link
        if link.reading.mode == "Reflex" or link.reading.errors:
            clearing = aside(link.robot.recover_from_errors)
            wait([clearing], SETTLE_SECONDS)
            if not clearing.done() or clearing.exception():
                why = clearing.exception() if clearing.done() else "no answer"
                raise Se3FlowError(f"The robot did not recover ({why}). See Desk.", Code.FAULT)
            self._until(lambda: not link.reading.errors and link.reading.mode != "Reflex")
        self._fault = ""
        if self.fault:
            raise Se3FlowError(self.fault, Code.FAULT)

    def disconnect(self) -> None:
        """Leave the robot to other programs. The hand keeps its grip."""
        self._link.close()

    def _drive(self, robot: Any, path: np.ndarray, speed: float, abort: Event) -> None:
        franky = self._franky
        motion = self._motion(robot, path, speed)
        if motion is None or abort.is_set():
            return
        robot.move(motion, asynchronous=True)
        while not robot.poll_motion():
            # A stop that overtakes the start of its motion does nothing, so it is repeated.
            if abort.wait(POLL):
                with suppress(franky.CommandException):
                    robot.stop()
                time.sleep(POLL)

    def _motion(self, robot: Any, path: np.ndarray, speed: float) -> Any:
        """Sets the robot's limits for this path, and returns its motion.

        franky only makes the joints arrive together, which bends a straight path. With limits in
        proportion to each joint's share of the travel, all have one profile and it stays so.
        """
        franky, steps = self._franky, np.abs(np.diff(path, axis=0))
        goals, steps = path[1:][steps.max(1) > 1e-6], steps[steps.max(1) > 1e-6]
        if not len(steps):
            return None
        shares = (steps / steps.max(1, keepdims=True)).max(0).clip(min=LEAST_SHARE)
        dynamics = self._config.dynamics
        for name, cap in (
            ("velocity", speed / dynamics),
            ("acceleration", np.inf),
            ("jerk", np.inf),
        ):
            limit = getattr(robot, f"joint_{name}_limit")
            allowed = np.minimum(getattr(self._limits, name), limit.max).clip(max=cap)
            limit.set((shares * (allowed / shares).min() * 0.999).tolist())
        # The arm trails this timetable by its braking distance, so it is sent on to each next
        # point just as it would brake. A point with a velocity would be circled if it was missed.
        seconds = (steps / robot.joint_velocity_limit.get() / dynamics).max(1)
        timed = [
            franky.JointWaypoint(goal.tolist(), max_total_duration=franky.Duration(int(ms)))
            for goal, ms in zip(goals[:-1], np.ceil(1000 * seconds), strict=False)
        ]
        return franky.JointWaypointMotion([*timed, franky.JointWaypoint(goals[-1].tolist())])

    def _grip(self, command: Callable[[Any], Any], stop: Event) -> None:
        link = self._link
        gripping = aside(lambda: command(link.gripper))
        try:
            self._await(gripping, stop, GRIP_SECONDS)
        finally:
            # Only while the fingers travel: a stop would also end a grip.
            for _ in range(2):
                if not (gripping.done() or link.lost()):
                    aside(link.gripper.stop)
                    wait([gripping], 0.2)
        ended = time.monotonic()
        self._until(lambda: link.fingers_heard > ended + 0.05)

    def _await(self, command: Future[Any], stop: Event, seconds: float = np.inf) -> None:
        deadline = time.monotonic() + seconds
        while not command.done():
            stop.wait(POLL)
            if time.monotonic() > deadline:
                self._fault = "The hand does not finish its move."
            self._check(stop)
        if error := command.exception():
            self._fault = self.fault or f"The robot broke off: {str(error).splitlines()[0]}"
            self._check(stop)

    def _settle(self) -> None:
        ended = time.monotonic()
        self._until(
            lambda: self.reading.heard > ended and np.abs(self.reading.velocities).max() < STILL
        )

    def _until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + SETTLE_SECONDS
        while not (ready() or self._link.lost()) and time.monotonic() < deadline:
            time.sleep(POLL)

    def _check(self, stop: Event) -> None:
        if self.fault:
            raise Se3FlowError(f"{self.fault} Make it safe, then call arm/recover.", Code.FAULT)
        if stop.is_set():
            raise Se3FlowError("Stopped on request.", Code.CANCELLED)
