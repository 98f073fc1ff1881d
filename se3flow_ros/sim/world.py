"""The simulated cell's state, and the judge of a lift."""

from collections.abc import Sequence

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import from_quaternion, invert, make_pose, orbit, to_quaternion
from se3flow_ros.robot import hand, panda
from se3flow_ros.robot.motion import MotionPlanner
from se3flow_ros.sim import layout
from se3flow_ros.sim.scene import build_model
from se3flow_ros.sim.things import Thing, demo_mug

LIFT_HEIGHT = 0.1
LIFT_SECONDS = 2.0
HAND_EYE_ERROR = 0.003
HAND_EYE_ERROR_DEG = 0.5
TARGET = "thing0"


class World:
    """Starts with the camera aimed at the target, the demo mug unless another is given.

    With a `handle` angle the target stands upright, seen from low down, with its +x that far
    from pointing away. Otherwise it lies in a random one of its rests, among the `clutter`.
    The camera is not quite where its calibration says.
    """

    def __init__(
        self,
        seed: int,
        target: Thing | None = None,
        clutter: Sequence[Thing] = (),
        handle: float | None = None,
    ) -> None:
        self.seed, self.target = seed, target or demo_mug()
        handle = 0.0 if handle is None and not len(self.target.rests) else handle
        rng = np.random.default_rng(seed)
        turn, move = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
        error = make_pose(
            Rotation.from_rotvec(HAND_EYE_ERROR_DEG * turn, degrees=True).as_matrix(),
            HAND_EYE_ERROR * move,
        )
        self.T_tcp_camera = panda.T_TCP_CAMERA @ error
        """The true mount, for scoring only."""
        self.model = build_model([self.target, *clutter], self.T_tcp_camera)
        self.data = mujoco.MjData(self.model)
        for _ in range(20):
            if self._lay_out(clutter, handle, rng):
                break

    def _lay_out(
        self, clutter: Sequence[Thing], handle: float | None, rng: np.random.Generator
    ) -> bool:
        """Place the arm and the things. False if something topples, rolls on or touches the arm."""
        planner = MotionPlanner(table_height=0.0)
        radius = np.linalg.norm(self.target.points - self.target.centre, axis=1).max()
        postures: list[np.ndarray] = []
        while not postures:
            place = np.array([rng.uniform(0.45, 0.6), rng.uniform(-0.15, 0.15), 0.0])
            azimuth = rng.choice([-1, 1]) * rng.uniform(1.2, 2.4)
            if handle is None:
                pose, elevation = (
                    layout.lying(self.target, place, rng),
                    rng.uniform(0.7, 1.1),
                )
            else:
                yaw = azimuth + np.pi + handle + rng.uniform(-0.35, 0.35)
                pose, elevation = layout.upright(self.target, place, yaw), rng.uniform(0.35, 0.45)
            aim = (pose @ np.r_[self.target.centre, 1])[:3] + rng.uniform(-0.012, 0.012, 3)
            distance = max(rng.uniform(0.28, 0.35) + radius, 0.42 * bool(clutter))
            view = orbit(aim, distance, azimuth, elevation)
            postures = planner.solutions(view @ invert(panda.T_TCP_CAMERA), panda.HOME, most=1)
        positions, turns = to_quaternion(
            np.array(layout.around(self.target, pose, clutter, view[:3, 3], rng))
        )
        self.set_state(
            np.r_[
                postures[0],
                [hand.MAX_WIDTH / 2] * 2,
                np.hstack([positions, np.roll(turns, 1, 1)]).flat,
            ]
        )
        self.data.ctrl[:] = self.data.qpos[:9]
        self.data.qvel[:] = 0
        mujoco.mj_step(self.model, self.data, 450)
        settled = self.data.qpos.copy()
        mujoco.mj_step(self.model, self.data, 150)
        touched = any(first.startswith("panda") for first, _ in self.contacts())
        as_laid = self.true_pose()[2, :3] @ pose[2, :3] > 0.97
        return bool(as_laid and not touched and np.abs(self.data.qpos - settled).max() < 0.001)

    def set_state(self, qpos: np.ndarray) -> None:
        """Mirror the positions of a world that is stepped elsewhere."""
        self.data.qpos[:] = qpos
        mujoco.mj_forward(self.model, self.data)

    def true_pose(self) -> np.ndarray:
        """`T_base_target`, for scoring only."""
        return from_quaternion(self.data.qpos[9:12], np.roll(self.data.qpos[12:16], -1))

    def contacts(self) -> set[tuple[str, str]]:
        """The pairs of bodies that touch, both ways round; the table's name is `world`."""
        pairs = {tuple(pair) for pair in self.model.geom_bodyid[self.data.contact.geom].tolist()}
        named = {
            (self.model.body(first).name, self.model.body(second).name) for first, second in pairs
        }
        return named | {(second, first) for first, second in named}


class LiftJudge:
    """Watches the physics for the target held off the table by both fingers."""

    def __init__(self) -> None:
        self._since: float | None = None
        self.height = 0.0
        """Metres from the table to the target's lowest point."""
        self.held_seconds = 0.0
        """How long it has now been held high enough."""
        self.collisions: set[tuple[str, str]] = set()
        """Parts of the robot with anything but the target that they have touched."""

    def watch(self, world: World, time: float) -> None:
        """Take in the world's state at this time."""
        pose, contacts = world.true_pose(), world.contacts()
        self.height = float((world.target.corners @ pose[2, :3]).min() + pose[2, 3])
        self.collisions |= {(a, b) for a, b in contacts if a.startswith("panda") and b != TARGET}
        if self.height < LIFT_HEIGHT or not contacts >= {
            (TARGET, finger) for finger in panda.FINGERS
        }:
            self._since = None
        elif self._since is None:
            self._since = time
        self.held_seconds = 0.0 if self._since is None else time - self._since

    @property
    def lifted(self) -> bool:
        """Whether the target has been 10 cm up for the last 2 s."""
        return self.held_seconds >= LIFT_SECONDS
