import numpy as np
import pytest
import torch

from se3flow_ros.frames.poses import invert, make_pose, shift
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping import sampler
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.grasping.network import SCALE, load_grasp_flow
from se3flow_ros.grasping.planner import plan_grasps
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


def test_the_best_grasp_holds_under_every_yaw_of_an_arc(flow, mug):
    poses = [shift(x=0.5) @ yawed(yaw) for yaw in np.linspace(-0.7, 0.7, 15)]
    best = plan_grasps(flow, mug, belief_of(mug, poses), lambda grasp: grasp.pose[2, 2] < -0.5)[0]
    local = shift(*np.negative(mug.centre)) @ invert(np.array(poses)) @ best.pose
    assert best.chance > 0.99 and best.pose[2, 2] < -0.5
    assert close_hand(mug, Poses.from_numpy(local, mug.device)).holds.all()
