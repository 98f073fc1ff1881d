"""What every `Arm` does: the MuJoCo one, and the real franky client against franky-sim."""

import signal
import time
from contextlib import contextmanager
from threading import Event, Timer
from types import SimpleNamespace

import numpy as np
import pytest

from franka_server import SEED, above_rim, rim, serving
from se3flow_ros.adapters.franka import FrankyArm
from se3flow_ros.adapters.franka_link import FrankaConfig
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import shift
from se3flow_ros.robot import kinematics
from se3flow_ros.robot.limits import PANDA
from se3flow_ros.sim.arm import TICK, SimArm
from se3flow_ros.sim.world import LiftJudge, World

NEVER = Event()
SWING = np.array([0.3, -0.1, 0.05, 0.0, -0.2, 0.1, 0.25])


def connect(server, **options):
    return FrankyArm(FrankaConfig(server.address, realtime=False, **options))


@contextmanager
def franky_rig(**options):
    with serving("rim") as server:
        arm = connect(server, **options)
        yield SimpleNamespace(
            arm=arm,
            server=server,
            period=0.01,
            trace=lambda: np.array(server("take_trace")),
            height=lambda: server("status")["height"],
            soon=lambda act: Timer(0.5, act).start(),
            collide=lambda: server("reflex"),
        )
        arm.disconnect()


@contextmanager
def mujoco_rig():
    world, judge, trace, due = World(SEED), LiftJudge(), [], []
    world.data.qpos[:7] = world.data.ctrl[:7] = above_rim(world)

    def on_tick():
        judge.watch(world, world.data.time)
        trace.append(arm.joints())
        if due and world.data.time > due[0][0]:
            due.pop()[1]()

    def collide():
        world.data.qpos[0] -= 0.15

    def take_trace():
        taken, trace[:] = np.array(trace), []
        return taken

    arm = SimArm(world, on_tick)
    yield SimpleNamespace(
        arm=arm,
        period=TICK,
        trace=take_trace,
        height=lambda: judge.height,
        soon=lambda act: due.append((world.data.time + 0.5, act)),
        collide=collide,
    )


@pytest.fixture(scope="module", params=["mujoco", "franky"])
def shared(request):
    with mujoco_rig() if request.param == "mujoco" else franky_rig(dynamics=0.5) as rig:
        rig.start = rig.arm.joints()
        yield rig


@pytest.fixture
def rig(shared):
    shared.trace()
    yield shared
    shared.arm.follow(np.array([shared.arm.joints(), shared.start]), 1.0, NEVER)


def refusal(command, *arguments):
    with pytest.raises(Se3FlowError) as caught:
        command(*arguments)
    return caught.value


def off_line(points, start, end):
    way = (end - start) / np.linalg.norm(end - start)
    return np.linalg.norm(points - start - np.outer((points - start) @ way, way), axis=1).max()


def test_a_joint_move_is_straight_slow_and_arrives(rig):
    rig.arm.follow(np.array([rig.start, rig.start + SWING]), 0.5, NEVER)
    trace = rig.trace()
    assert np.allclose(rig.arm.joints(), rig.start + SWING, atol=0.003)
    assert off_line(trace, rig.start, rig.start + SWING) < 0.006
    assert 0.4 < np.abs(trace[10:] - trace[:-10]).max() / (10 * rig.period) < 0.56


def test_the_hand_keeps_to_a_straight_line_and_does_not_pause(rig):
    here = kinematics.forward(rig.start)
    there = shift(-0.1, 0.1, 0.15) @ here
    rig.arm.follow(kinematics.straight_line(rig.start, there), 0.4, NEVER)
    places = np.array([kinematics.forward(joints)[:3, 3] for joints in rig.trace()])
    assert off_line(places, here[:3, 3], there[:3, 3]) < 0.003
    assert np.allclose(kinematics.forward(rig.arm.joints()), there, atol=0.003)
    gone = np.linalg.norm(places - here[:3, 3], axis=1)
    strides = (gone[5:] - gone[:-5])[(gone[:-5] > 0.04) & (gone[:-5] < 0.15)]
    assert strides.min() > 0.4 * strides.max()


def test_bad_paths_are_refused_before_any_motion(rig):
    for path, code in (
        ([rig.start, rig.start * np.nan], Code.BAD_INPUT),
        ([rig.start, np.r_[PANDA.upper[0] + 0.1, rig.start[1:]]], Code.UNREACHABLE),
        ([rig.start + 0.1, rig.start], Code.NOT_READY),
    ):
        assert refusal(rig.arm.follow, np.array(path), 1.0, NEVER).code == code
    assert not len(rig.trace())


def test_a_stop_ends_a_move_and_the_next_one_works(rig):
    stop, path = Event(), np.array([rig.start, rig.start + SWING])
    rig.soon(stop.set)
    assert refusal(rig.arm.follow, path, 0.2, stop).code == Code.CANCELLED
    stopped = rig.arm.joints()
    rig.arm.wait(0.3, NEVER)
    assert 0 < (stopped - rig.start)[0] < 0.2 and np.allclose(rig.arm.joints(), stopped, atol=0.005)
    assert refusal(rig.arm.open, stop).code == Code.CANCELLED


def test_a_stop_ends_the_fingers_travel(rig):
    stop = Event()
    rig.soon(stop.set)
    assert refusal(rig.arm.close, 20.0, stop).code == Code.CANCELLED
    rig.arm.wait(0.4, NEVER)
    assert 0.005 < rig.arm.finger_width() < 0.079
    rig.arm.open(NEVER)


def test_fingers_that_close_on_nothing_hold_nothing(rig):
    rig.arm.close(20.0, NEVER)
    assert rig.arm.finger_width() < 0.001 and not rig.arm.holding()
    rig.arm.open(NEVER)
    assert rig.arm.finger_width() > 0.078


def test_a_collision_blocks_every_command_until_recovery(rig):
    rig.soon(rig.collide)
    path = np.array([rig.start, rig.start + SWING])
    assert refusal(rig.arm.follow, path, 0.2, NEVER).code == Code.FAULT and rig.arm.fault
    for command in (lambda: rig.arm.close(20.0, NEVER), lambda: rig.arm.wait(0.1, NEVER)):
        assert refusal(command).code == Code.FAULT
    stopped = rig.arm.joints()
    rig.arm.recover()
    rig.arm.wait(0.2, NEVER)
    assert not rig.arm.fault and np.allclose(rig.arm.joints(), stopped, atol=0.01)


def test_a_pinch_lifts_the_mug_and_opening_lets_go(rig):
    descent = kinematics.straight_line(rig.start, rim(World(SEED)))
    rig.arm.follow(descent, 0.5, NEVER)
    rig.arm.close(40.0, NEVER)
    rig.arm.follow(descent[::-1], 0.5, NEVER)
    assert rig.arm.holding() and rig.height() > 0.06
    rig.arm.open(NEVER)
    assert not rig.arm.holding()


def test_a_real_arm_starts_slow_with_its_payload_and_survives_a_stall():
    with franky_rig() as rig:
        arm, process, start = rig.arm, rig.server.process, rig.arm.joints()
        arm.follow(np.array([start, start + SWING / 2]), 2.0, NEVER)
        trace = rig.trace()
        assert 0.18 < np.abs(trace[10:] - trace[:-10]).max() / 0.1 < 0.24
        assert rig.server("status")["payload"] == FrankaConfig.payload

        rig.soon(lambda: process.send_signal(signal.SIGSTOP))
        error = refusal(arm.follow, np.array([arm.joints(), start - SWING]), 1.0, NEVER)
        assert error.code == Code.FAULT and "stopped answering" in str(error)
        process.send_signal(signal.SIGCONT)
        time.sleep(1.0)
        status = rig.server("status")
        assert not status["moving"] and status["joints"][0] > start[0] - 0.1 and arm.fault
        arm.recover()
        arm.follow(np.array([arm.joints(), arm.joints() + 0.02]), 1.0, NEVER)

        rig.soon(process.kill)
        assert (
            refusal(arm.follow, np.array([arm.joints(), start - SWING]), 1.0, NEVER).code
            == Code.FAULT
        )
        assert "does not answer" in str(refusal(arm.recover)) and arm.fault


def test_the_robots_address_has_no_default():
    assert "robot:=" in str(refusal(FrankyArm, FrankaConfig()))


def test_a_robot_of_another_generation_is_explained():
    with serving() as server:
        server("pretend_version", 5)
        assert "libfranka 0.9.2" in str(refusal(connect, server))
