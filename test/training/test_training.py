import pytest
import torch

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.objects.generated import KINDS
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, make_examples
from se3flow_ros.training.pose_flow import flow_loss
from se3flow_ros.training.trials import try_shape


def test_training_clouds_lie_on_the_object_in_their_true_poses(mug, dino, generator):
    pool = ExamplePool(mug, dino, FlowConfig(), 16, Draws(generator))
    pool.add(16)
    condition, truth = pool.batch(32)
    local = truth.inverse().apply(condition.points) * mug.diameter
    assert (local - mug.points[mug.nearest(local)]).norm(dim=-1).median(1).values.max() < 0.005


def test_the_flow_learns_a_few_views(mug, dino, generator):
    torch.manual_seed(0)
    draws, flow = Draws(generator), PoseFlow(FlowConfig())
    examples = make_examples(mug, dino, 84, 256, 4, draws)
    optimiser, losses = torch.optim.Adam(flow.parameters(), 1e-3), []
    for _ in range(80):
        optimiser.zero_grad()
        losses.append(flow_loss(flow, *examples, 8, draws))
        losses[-1].backward()
        optimiser.step()
    assert min(losses[-5:]) < 0.4 * losses[0]


@pytest.mark.parametrize("number", range(len(KINDS)), ids=KINDS)
def test_every_kind_of_shape_gives_grasps_that_physics_confirms(number):
    trials = try_shape(number, seed=5, clean=6, disturbed=2)
    assert len(trials.good) and trials.features.isfinite().all()
    assert close_hand(trials.model, trials.good).holds.all()
