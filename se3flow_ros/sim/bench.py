"""A test bench for grasps: the hand alone comes in, closes and lifts an object off a table."""

import mujoco
import numpy as np

from se3flow_ros.frames.poses import shift, to_quaternion
from se3flow_ros.grasping.grasp import APPROACH, LIFT
from se3flow_ros.robot import hand, panda
from se3flow_ros.sim import scene
from se3flow_ros.sim.things import Thing
from se3flow_ros.sim.world import LIFT_HEIGHT

STROKE = 0.6 * APPROACH


class Bench:
    """Has the cell's fingers, contacts and grip, at a hundredth of a whole pick's cost."""

    def __init__(self, thing: Thing, force: float = 40.0) -> None:
        spec = mujoco.MjSpec()
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=[0.6, 0.002, 0.0005]
        )
        lifter = spec.worldbody.add_body(name="lifter", mass=0.1, inertia=[1e-3] * 3)
        carrier = lifter.add_body(
            name="carrier", pos=[0, 0, 1], quat=[0, 1, 0, 0], mass=0.1, inertia=[1e-3] * 3
        )
        for body in (lifter, carrier):
            body.add_joint(name=body.name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 0, 1])
            scene.add_servo(spec, body.name, 20_000, 300, 150)
        palm = panda.panda_spec().body(panda.HAND_FRAME)
        palm.pos, palm.quat = np.zeros(3), np.array([1, 0, 0, 0])
        carrier.add_frame().attach_body(palm, "hand/", "")
        scene.set_up_hand(spec, force, "hand/")
        scene.add_thing(spec, "thing", thing)
        self._model, self._hull = spec.compile(), thing.corners
        self._data = mujoco.MjData(self._model)

    def lifts(self, T_table_thing: np.ndarray, T_table_tcp: np.ndarray) -> bool | None:
        """Whether the grasp lifts the thing; None if the hand would hit the table."""
        model, data = self._model, self._data
        position, xyzw = to_quaternion(T_table_tcp @ shift(z=-hand.TCP_OFFSET))
        model.body("carrier").pos, model.body("carrier").quat = position, np.roll(xyzw, 1)
        position, xyzw = to_quaternion(T_table_thing)
        mujoco.mj_resetData(model, data)
        for stroke in (0.0, -STROKE):
            data.qpos[:] = [0, stroke, *[hand.MAX_WIDTH / 2] * 2, 0, 0, 9, 1, 0, 0, 0]
            mujoco.mj_forward(model, data)
            if data.ncon:
                return None
        data.qpos[4:] = [*position, *np.roll(xyzw, 1)]
        data.ctrl[:] = data.qpos[:4]
        for goal, seconds in (
            ([0, 0, 0.04, 0.04], 0.25),
            ([0, 0, -0.01, -0.01], 0.4),
            ([LIFT, 0, -0.01, -0.01], 0.45),
        ):
            start = data.ctrl.copy()
            for t in np.linspace(0, 1, round(seconds / 0.01)):
                data.ctrl[:] = start + (goal - start) * t * t * (3 - 2 * t)
                mujoco.mj_step(model, data, 5)
        if data.qpos[2] < 0.0005:
            return False
        mujoco.mj_step(model, data, 150)
        lowest = (self._hull @ data.body("thing").xmat[6:]).min() + data.qpos[6]
        return bool(lowest > LIFT_HEIGHT and data.qpos[2] > 0.0005)
