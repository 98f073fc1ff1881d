"""The picker in physics, with the simulator's masks."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import shift
from se3flow_ros.objects.prepared import DEMO_MUG, PreparedObject
from se3flow_ros.pipeline.local import LocalSenses, Skills
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.pipeline.pick import PickConfig, Picker
from se3flow_ros.robot.panda import HOME, T_TCP_CAMERA
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.user_things import thing_of
from se3flow_ros.sim.world import LiftJudge, World
from support import plain_box


def wide_box():
    return trimesh.creation.box([0.1, 0.11, 0.12])


def skills_for(folder):
    return Skills.of(
        Estimator(folder, Dinov2(torch.device("cpu")), EstimateConfig(sampler="search"))
    )


def convex(folder):
    model = PreparedObject.load(folder)
    return thing_of(model, [model.vertices.numpy() + model.centre])


class Rig:
    def __init__(self, world, skills, config=PickConfig()):
        self.world, self.judge, self.camera, self.phases = world, LiftJudge(), SimCamera(world), []
        self.on_tick = lambda: None
        self.arm = SimArm(world, lambda: (self.judge.watch(world, world.data.time), self.on_tick()))
        self.senses = LocalSenses(
            self.camera, self.arm, T_TCP_CAMERA, lambda _: self.camera.true_mask(), skills
        )
        self.picker = Picker(self.arm, self.senses, config=config)
        self.picker.report = self.phases.append

    def refusal(self, **options):
        with pytest.raises(Se3FlowError) as caught:
            self.picker.grasp("it", look_first=True, **options)
        return caught.value

    def close(self):
        self.camera.close()


@pytest.fixture(scope="module")
def mug_skills():
    return skills_for(DEMO_MUG)


@pytest.fixture
def rig(mug_skills):
    with closing(Rig(World(204), mug_skills)) as rig:
        yield rig


def test_a_grasp_that_suits_every_yaw_is_taken_at_once(rig):
    grasp, views = rig.picker.grasp("it", look_first=True)
    assert rig.senses.known()["it"].confidence < 0.5
    assert views == 0 and grasp.chance > 0.95 and rig.judge.lifted and not rig.judge.collisions


def test_another_view_is_taken_when_no_grasp_suits_all(rig):
    belief = rig.senses.look("it")
    poses = belief.poses.copy()
    poses[::2] = shift(y=0.2) @ poses[::2]
    _, views = rig.picker.grasp("it", look_first=True, belief=replace(belief, poses=poses))
    assert views == 1 and rig.judge.lifted


def test_it_refuses_with_the_reason_when_no_view_helps(mug_skills):
    with closing(Rig(World(204, handle=1.6), mug_skills)) as rig:
        belief = rig.senses.look("it")
        error = rig.refusal(
            belief=replace(belief, poses=belief.pose[None], weights=np.ones(1), blur=(0.0, 0.08))
        )
    assert (
        error.code == Code.NO_GRASP and "No view helps" in str(error) and "moving" not in rig.phases
    )


def test_an_object_out_of_reach_is_refused_before_any_motion(rig):
    error = rig.refusal(belief=rig.senses.look("it").transformed(shift(x=0.7)))
    assert error.code == Code.UNREACHABLE and "moving" not in rig.phases


def test_an_object_too_wide_is_refused_before_any_motion(prepared):
    with closing(
        Rig(World(204, convex(prepared(wide_box))), skills_for(prepared(wide_box)))
    ) as rig:
        assert rig.refusal().code == Code.TOO_WIDE and "moving" not in rig.phases


@pytest.mark.parametrize(
    "phase", ["opening", "moving", "approaching", "closing", "lifting", "holding"]
)
def test_cancel_stops_the_arm_in_every_phase(rig, phase):
    ticks = []

    def cancel_soon():
        if rig.phases[-1] == phase:
            ticks.append(rig.world.data.qpos[:9].copy())
            if len(ticks) == (1 if phase == "opening" else 15):
                rig.picker.stop.set()

    rig.on_tick = cancel_soon
    assert rig.refusal().code == Code.CANCELLED and rig.phases[-1] == phase
    stopped = rig.world.data.qpos[:9].copy()
    for _ in range(25):
        rig.arm.tick()
    assert np.allclose(rig.world.data.qpos[:9], stopped, atol=0.02) and not rig.judge.collisions


def test_the_arm_backs_out_after_a_cancelled_grasp(rig):
    rig.on_tick = lambda: rig.phases[-1] == "closing" and rig.picker.stop.set()
    rig.refusal()
    rig.on_tick, before = (lambda: None), rig.world.true_pose()
    rig.picker.stop.clear()
    rig.picker.release()
    rig.picker.home()
    assert np.allclose(rig.arm.joints(), HOME, atol=0.01)
    assert np.allclose(rig.world.true_pose(), before, atol=0.002)


def test_an_empty_hand_is_reported(rig):
    belief = rig.senses.look("it")
    rig.world.data.qpos[9] += 0.4
    error = rig.refusal(belief=belief)
    assert error.code == Code.EMPTY_HAND and "nothing" in str(error) and "lifting" not in rig.phases


def test_a_slip_is_reported(mug_skills):
    with closing(Rig(World(204), mug_skills, PickConfig(force=0.3))) as rig:
        error = rig.refusal()
    assert error.code == Code.EMPTY_HAND and "slipped" in str(error) and not rig.judge.lifted


def test_clutter_is_measured_and_avoided(prepared, mug_skills):
    world = World(205, clutter=[convex(prepared(plain_box))] * 3)
    with closing(Rig(world, mug_skills)) as rig:
        rig.picker.grasp("it", look_first=True)
    boxes = world.data.qpos[16:].reshape(3, 7)[:, :3]
    gaps = np.linalg.norm(rig.senses.measured().obstacles[:, None] - boxes, axis=-1)
    assert len(gaps) > 100 and np.mean(gaps.min(1) < 0.1) > 0.98
    assert rig.judge.lifted and not rig.judge.collisions


def test_unseen_space_beside_the_object_is_looked_at_before_the_hand_enters_it(rig):
    grab = rig.camera.grab

    def only_the_mug():
        frame = grab()
        return replace(frame, depth=np.where(rig.camera.true_mask(), frame.depth, np.nan))

    rig.camera.grab = only_the_mug
    belief, rig.camera.grab = rig.senses.look("it"), grab
    with pytest.raises(Se3FlowError) as caught:
        rig.picker.grasp("it", look_first=False, belief=belief)
    assert caught.value.code == Code.UNSEEN and "moving" not in rig.phases
    _, views = rig.picker.grasp("it", look_first=True, belief=belief)
    assert views >= 1 and rig.judge.lifted


def test_an_object_that_moves_meanwhile_is_not_approached(rig):
    belief = rig.senses.look("it")
    moved = {"it": belief.transformed(shift(y=0.08))}
    rig.on_tick = lambda: setattr(rig.senses, "known", lambda: moved)
    assert "has moved" in str(rig.refusal(belief=belief)) and "approaching" not in rig.phases
