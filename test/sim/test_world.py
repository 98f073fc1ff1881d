import subprocess
import sys
from threading import Event

import numpy as np
import pytest

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.world import LiftJudge, World


def pinch_and_lift(force):
    world, judge, stop = World(seed=200), LiftJudge(), Event()
    arm = SimArm(world, lambda: judge.watch(world, world.data.time))
    rim = make_pose(np.diag([1.0, -1.0, -1.0]), world.true_pose()[:3, 3] + [0, 0.04, 0.085])
    above = next(kinematics.solutions(shift(z=0.15) @ rim, panda.HOME))
    arm.follow(np.array([arm.joints(), panda.HOME]), 2.0, stop)
    arm.follow(np.array([panda.HOME, above]), 2.0, stop)
    descent = kinematics.straight_line(above, rim)
    arm.follow(descent, 1.0, stop)
    arm.close(force, stop)
    arm.follow(descent[::-1], 0.5, stop)
    arm.wait(2.2, stop)
    return judge


def test_a_firm_pinch_lifts_the_mug():
    assert pinch_and_lift(force=40).lifted


def test_a_weak_pinch_does_not():
    assert not pinch_and_lift(force=0.5).lifted


def test_running_into_the_table_is_a_fault():
    arm = SimArm(World(seed=200))
    with pytest.raises(Se3FlowError) as caught:
        arm.follow(np.array([arm.joints(), [0, 1.5, 0, -1.5, 0, 2, 0]]), 1.0, Event())
    assert caught.value.code == Code.FAULT


def test_the_cameras_depth_fits_its_intrinsics_and_mount(shown, mug):
    vertices = mug.centred(shown.truth[None]).apply(mug.vertices)
    K = vertices.new_tensor(shown.frame.intrinsics.K)
    expected = render_depth(vertices, mug.faces, K, *shown.mask.shape)[0].numpy()
    assert (np.isfinite(expected) != shown.mask).sum() < 0.02 * shown.mask.sum()
    error = shown.frame.depth[shown.mask] - expected[shown.mask]
    assert 0.0003 < np.nanmedian(np.abs(error)) < 0.006
    assert 0.005 < np.isnan(error).mean() < 0.1


def test_a_network_can_be_loaded_after_rendering():
    program = (
        "from se3flow_ros.sim.camera import SimCamera; from se3flow_ros.sim.world import World; "
        "camera = SimCamera(World(0)); camera.grab(); "
        "from transformers import Dinov2Model; camera.close()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
