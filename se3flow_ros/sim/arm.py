"""The simulated Panda. It moves by servo forces alone, and holds by friction."""

from collections.abc import Callable
from threading import Event

import mujoco
import numpy as np

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.robot import hand
from se3flow_ros.robot.limits import PANDA
from se3flow_ros.sim.world import World

TICK = 0.02
"""Seconds between commands to the servos."""
REFLEX_ERROR = 0.08
"""Radians by which a joint may lag its command before that counts as a collision."""
ACCELERATION = 4.0


class SimArm:
    """An `Arm` that steps the world as it moves, and calls `on_tick` after each `TICK`."""

    def __init__(self, world: World, on_tick: Callable[[], None] = lambda: None) -> None:
        self._model, self._data, self._on_tick = world.model, world.data, on_tick
        self._target = self.joints()
        self.fault = ""

    def joints(self) -> np.ndarray:
        """See `Arm`."""
        return np.array(self._data.qpos[:7])

    def finger_width(self) -> float:
        """See `Arm`."""
        return float(self._data.qpos[7:9].sum())

    def holding(self) -> bool:
        """See `Arm`."""
        return bool(self._data.ctrl[7] < 0) and self.finger_width() > hand.EMPTY_WIDTH

    def follow(self, path: np.ndarray, speed: float, stop: Event) -> None:
        """See `Arm`. Progress along the path has the least jerk."""
        PANDA.check(path, self.joints(), speed)
        along = np.r_[0, np.abs(np.diff(path, axis=0)).max(1).cumsum()]
        # 1.875 and 5.77 are that profile's peak speed and acceleration over a unit move.
        seconds = max(1.875 * along[-1] / speed, np.sqrt(5.77 * along[-1] / ACCELERATION))
        for t in np.linspace(0, 1, 2 + int(seconds / TICK))[1:]:
            self._check(stop)
            reached = along[-1] * t**3 * (10 - 15 * t + 6 * t**2)
            self.tick(np.array([np.interp(reached, along, joint) for joint in path.T]))
        self.wait(0.2, stop)

    def open(self, stop: Event) -> None:
        """See `Arm`."""
        self._move_fingers(hand.MAX_WIDTH / 2, stop)

    def close(self, force: float, stop: Event) -> None:
        """See `Arm`. The servos aim past shut, so their force limit is the grip."""
        self._model.actuator_forcerange[7:] = [-force, force]
        self._move_fingers(-0.01, stop)

    def wait(self, seconds: float, stop: Event) -> None:
        """See `Arm`."""
        for _ in range(round(seconds / TICK)):
            self._check(stop)
            self.tick()

    def recover(self) -> None:
        """See `Arm`."""
        self.fault = ""

    def tick(self, target: np.ndarray | None = None) -> None:
        """Let one `TICK` pass, moving to `target` (7,) or holding still."""
        target = self._target if target is None else target
        steps = round(TICK / self._model.opt.timestep)
        rate = (target - self._target) / TICK
        # Leading the command by the servos' time constant cancels their lag.
        lead = rate * self._model.actuator_biasprm[:7, 2] / self._model.actuator_biasprm[:7, 1]
        for command in np.linspace(self._target, target, steps + 1)[1:]:
            self._data.ctrl[:7] = command + lead
            mujoco.mj_step(self._model, self._data)
        self._target = target
        if np.abs(self.joints() - target).max() > REFLEX_ERROR:
            self.fault, self._target = "The arm ran into something.", self.joints()
        self._on_tick()

    def _move_fingers(self, goal: float, stop: Event) -> None:
        start = self.finger_width() / 2
        for position in np.linspace(
            start, goal, 2 + int(abs(goal - start) / hand.FINGER_SPEED / TICK)
        ):
            self._check(stop)
            self._data.ctrl[7:] = position
            self.tick()
        self.wait(0.2, stop)

    def _check(self, stop: Event) -> None:
        if self.fault:
            raise Se3FlowError(f"{self.fault} Clear it, then call arm/recover.", Code.FAULT)
        if stop.is_set():
            raise Se3FlowError("Stopped on request.", Code.CANCELLED)
