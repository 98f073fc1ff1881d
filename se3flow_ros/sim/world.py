"""The simulated cell's state, and the judge of a lift."""

import mujoco
import numpy as np

from se3flow_ros.frames.poses import from_quaternion, invert, orbit
from se3flow_ros.objects.mug import Mug
from se3flow_ros.robot import hand, panda
from se3flow_ros.robot.motion import MotionPlanner
from se3flow_ros.sim.scene import build_model

LIFT_HEIGHT = 0.1
LIFT_SECONDS = 2.0


class World:
    """Starts with the camera aimed at the mug, low down and on the side away from its handle."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.model = build_model()
        self.data = mujoco.MjData(self.model)
        rng, planner = np.random.default_rng(seed), MotionPlanner(table_height=0.0)
        postures: list[np.ndarray] = []
        while not postures:
            foot = np.array([rng.uniform(0.45, 0.6), rng.uniform(-0.15, 0.15), 0.0])
            azimuth = rng.choice([-1, 1]) * rng.uniform(1.2, 2.4)
            aim = foot + np.array([0, 0, Mug().height / 2]) + rng.uniform(-0.012, 0.012, 3)
            view = orbit(aim, rng.uniform(0.35, 0.42), azimuth, rng.uniform(0.35, 0.45))
            postures = planner.solutions(view @ invert(panda.T_TCP_CAMERA), panda.HOME, most=1)
        yaw = azimuth + np.pi + rng.uniform(-0.35, 0.35)
        fingers = [hand.MAX_WIDTH / 2] * 2
        self.set_state(np.r_[postures[0], fingers, foot, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)])
        self.data.ctrl[:] = self.data.qpos[:9]

    def set_state(self, qpos: np.ndarray) -> None:
        """Mirror the positions of a world that is stepped elsewhere."""
        self.data.qpos[:] = qpos
        mujoco.mj_forward(self.model, self.data)

    def true_mug_pose(self) -> np.ndarray:
        """`T_base_mug`, for scoring only."""
        return from_quaternion(self.data.qpos[9:12], np.roll(self.data.qpos[12:], -1))

    def touching(self, body: str) -> set[str]:
        """The names of the bodies in contact with this one; the table's is `world`."""
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        own = self.model.body(body).id
        return {self.model.body(other).name for other in pairs[(pairs == own).any(1)].flat} - {body}


class LiftJudge:
    """Watches the physics for the mug held off the table by both fingers."""

    def __init__(self) -> None:
        self._since: float | None = None
        self.height = 0.0
        """Metres from the table to the mug's lowest point."""
        self.held_seconds = 0.0
        """How long the mug has now been held high enough."""
        self._vertices = np.vstack(Mug().convex_parts())

    def watch(self, world: World, time: float) -> None:
        """Take in the world's state at this time."""
        pose = world.true_mug_pose()
        self.height = float((self._vertices @ pose[2, :3]).min() + pose[2, 3])
        if self.height < LIFT_HEIGHT or not world.touching("mug") >= set(panda.FINGERS):
            self._since = None
        elif self._since is None:
            self._since = time
        self.held_seconds = 0.0 if self._since is None else time - self._since

    @property
    def lifted(self) -> bool:
        """Whether the mug has been 10 cm up for the last 2 s."""
        return self.held_seconds >= LIFT_SECONDS
