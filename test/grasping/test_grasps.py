import numpy as np
import pytest
import torch

from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping import sampler
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.grasping.judge import features
from se3flow_ros.grasping.network import SCALE, load_grasp_flow
from se3flow_ros.grasping.planner import GraspConfig, GraspPlanner
from se3flow_ros.sim.bench import Bench
from se3flow_ros.sim.things import demo_mug
from support import belief_of, yawed


@pytest.fixture
def flow():
    return load_grasp_flow(torch.device("cpu"))


def double(poses):
    return Poses(rotations.exp(rotations.log(poses.R).double()), poses.p.double())


@pytest.fixture
def cloud(mug, generator):
    # A little noise breaks the ties between equally near neighbours.
    points = mug.points[:256].double() + 1e-4 * torch.randn(256, 3, generator=generator)
    return SCALE * (points - points.mean(0))


def test_the_field_turns_with_the_object(flow, cloud, generator):
    flow, grasps = flow.double(), double(sampler.prior((1, 16), generator))
    turn = double(sampler.prior((), generator)).R
    plain = flow(flow.encode(cloud[None]), grasps, 0.4)
    turned = flow(flow.encode(cloud[None] @ turn.T), Poses(turn @ grasps.R, grasps.p @ turn.T), 0.4)
    for before, after in zip(plain, turned, strict=True):
        assert before.abs().mean() > 0.05
        assert torch.allclose(after, before @ turn.T, atol=1e-8)


def test_the_averaged_field_is_the_mean_of_each_posed_clouds_field(flow, cloud, generator):
    flow, weights = flow.double(), torch.tensor([0.5, 0.3, 0.2], dtype=torch.float64)
    hypotheses, grasps = (
        double(sampler.prior((3,), generator)),
        double(sampler.prior((8,), generator)),
    )
    averaged = sampler.averaged_field(flow, cloud, hypotheses, weights, guidance=1.0)(grasps, 0.6)
    relative = Poses(grasps.R.expand(3, -1, -1, -1), grasps.p - hypotheses.p[:, None])
    each = flow(flow.encode(cloud @ hypotheses.R.mT), relative, 0.6)
    for mean, parts in zip(averaged, each, strict=True):
        assert torch.allclose(mean, (weights[:, None, None] * parts).sum(0), atol=1e-8)


def test_the_solver_is_of_fourth_order(generator):
    start = double(sampler.prior((8,), generator))

    def field(grasps, t):
        return grasps.R[..., 0].roll(1, -1) * (1 + t), grasps.R[..., 1] - grasps.p

    exact = sampler.integrate(field, start, 200).R
    coarse, fine = ((sampler.integrate(field, start, n).R - exact).norm() for n in (5, 10))
    assert coarse / fine > 12


def test_a_pinch_on_the_rim_holds_and_others_do_not(mug):
    down = np.diag([1.0, -1.0, -1.0])
    places = {"rim": [0, 0.04, 0.088], "air": [0, 0.04, 0.15], "too deep": [0, 0.04, 0.03]}
    grasps = shift(*np.negative(mug.centre)) @ make_pose([down] * 3, list(places.values()))
    contact = close_hand(mug, Poses.from_numpy(grasps, mug.device))
    assert contact.holds.tolist() == [True, False, False]
    assert 0.004 < contact.width[0] < 0.008


@pytest.mark.parametrize("pinches", [False, True])
def test_the_best_grasp_holds_under_every_yaw_of_an_arc(flow, mug, pinches):
    poses = [shift(x=0.5) @ yawed(yaw) for yaw in np.linspace(-0.7, 0.7, 15)]
    planner = GraspPlanner(flow, mug, GraspConfig(pinches=pinches))
    best = planner.plan(belief_of(mug, poses), lambda grasp: True)[0]
    bench = Bench(demo_mug())
    assert best.chance > 0.95 and all(bench.lifts(pose, best.pose) for pose in poses)


def test_the_chance_is_the_mass_of_the_poses_that_a_grasp_suits(flow, mug):
    poses = [shift(x=0.5)] * 3 + [shift(x=0.5, y=0.25)]
    grasps = GraspPlanner(flow, mug).plan(belief_of(mug, poses), lambda grasp: True)
    assert 0.7 < grasps[0].chance <= 0.76


def test_grasps_keep_away_from_the_scene(flow, mug):
    lid = np.mgrid[0.51:0.7:0.01, -0.2:0.2:0.01, 0.115:0.12].reshape(3, -1).T + np.array(
        [0.03, 0, 0]
    )
    for grasp in GraspPlanner(flow, mug).plan(
        belief_of(mug, [shift(x=0.5)]), lambda g: True, 0.0, lid
    ):
        assert grasp.pose[0, 3] < 0.52


def test_the_judge_tells_a_pinch_from_a_crash(flow, mug):
    down = make_pose(np.diag([1.0, -1.0, -1.0]), [0, 0.04, 0.085])
    grasps = np.array([down, shift(y=-0.042) @ down, shift(z=0.05) @ down])
    local = Poses.from_numpy(shift(*np.negative(mug.centre)) @ grasps, mug.device)
    up = torch.tensor([[0.0, 0, 1]] * 3)
    good, crash, _ = flow.judge(features(mug, local, close_hand(mug, local), up))[:, 0].sigmoid()
    bench = Bench(demo_mug())
    assert good > 0.9 and crash < 0.5
    assert bench.lifts(np.eye(4), grasps[0]) and not bench.lifts(np.eye(4), grasps[2])
