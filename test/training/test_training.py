from dataclasses import replace
from functools import partial

import pytest
import torch

from se3flow_ros.belief.field import load_field
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry.symmetry import angles
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.objects.generated import KINDS
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, make_examples
from se3flow_ros.training.field import train_field
from se3flow_ros.training.journal import Checkpoint, Journal
from se3flow_ros.training.objective import flow_loss, in_diameters
from se3flow_ros.training.trials import try_shape
from se3flow_ros.training.views import render_views
from support import plain_box

TINY = FlowConfig(width=64, blocks=2, points=64, point_tokens=16, neighbours=4, image_size=0)


def learned(model, config, dino, generator, steps, views=2):
    """A flow that has been shown a few views again and again, with those views."""
    torch.manual_seed(0)
    draws, flow = Draws(generator), PoseFlow(config)
    images = render_views(model, 64, views, draws)
    examples = make_examples(images, dino, config, model.diameter, generator)
    optimiser = torch.optim.Adam(flow.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        flow_loss(flow, *examples, in_diameters(model), 48, draws).backward()
        optimiser.step()
        schedule.step()
    return sample_poses(flow, examples[0], 200, 5, generator), examples[1]


def test_training_clouds_lie_on_the_object_in_their_true_poses(mug, dino, generator):
    pool = ExamplePool(dino, FlowConfig(), mug.diameter, Draws(generator))
    pool.add(render_views(mug, 80, 16, Draws(generator)))
    condition, truth = pool.batch(32)
    local = truth.inverse().apply(condition.points) * mug.diameter
    assert (local - mug.points[mug.nearest(local)]).norm(dim=-1).median(1).values.max() < 0.005


@pytest.mark.parametrize(("velocity", "steps"), [(False, 100), (True, 500)])
def test_the_flow_learns_a_few_views(mug, dino, generator, velocity, steps):
    samples, truth = learned(mug, replace(TINY, velocity=velocity), dino, generator, steps)
    for view in range(2):
        assert angles(truth.R[view : view + 1], samples.R[view], Symmetry()).median() < 0.3
        assert (samples.p[view] - truth.p[view]).norm(dim=1).median() < 0.05


def test_samples_reach_every_symmetric_mode(prepared, dino, generator):
    box = PreparedObject.load(prepared(plain_box))
    samples, truth = learned(box, TINY, dino, generator, 1000, views=1)
    modes = truth.R @ torch.tensor(box.symmetry.turns).float()
    shares = (angles(modes, samples.R[0], Symmetry()) < 0.35).float().mean(1)
    assert len(shares) == 4 and shares.min() > 0.1


def test_without_colour_the_paint_has_no_effect(mug, dino, generator):
    config = replace(TINY, colour=False)
    images = render_views(mug, 64, 2, Draws(generator))
    condition, _ = make_examples(images, dino, config, mug.diameter, generator)
    sample = partial(sample_poses, PoseFlow(config), count=4, steps=2)
    first, second = (
        sample(one, generator=torch.Generator().manual_seed(0))
        for one in (condition, replace(condition, colours=-condition.colours))
    )
    assert torch.equal(first.R, second.R)


def test_a_restored_checkpoint_takes_the_same_next_step(tmp_path, generator):
    def make():
        network = torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False), torch.nn.LayerNorm(4))
        return network, [
            torch.optim.Muon([network[0].weight]),
            torch.optim.AdamW(network[1].parameters()),
        ]

    def step(network, optimisers):
        network.zero_grad()
        network(inputs)[:, 0].square().sum().backward()
        for optimiser in optimisers:
            optimiser.step()

    inputs, first, second = torch.randn(8, 4, generator=generator), make(), make()
    step(*first)
    Journal(tmp_path, "run", {"seed": 1}).save(Checkpoint.of(*first, 2.5, 1))
    assert Journal(tmp_path, "run", {"seed": 2}).last() is None
    Journal(tmp_path, "run", {"seed": 1}).last().restore(*second)
    for run in (first, second):
        step(*run)
    assert all(map(torch.equal, first[0].parameters(), second[0].parameters()))


def test_the_neural_sdf_has_the_boxs_distances(prepared, tmp_path, generator):
    box = PreparedObject.load(prepared(plain_box))
    train_field(tmp_path, box)
    half = torch.tensor([0.025, 0.045, 0.07])
    points = (2 * torch.rand(2000, 3, generator=generator) - 1) * (half + 0.015)
    beyond = points.abs() - half
    exact = beyond.clamp(min=0).norm(dim=1) + beyond.amax(1).clamp(max=0)
    errors = load_field(tmp_path, box)(points / box.diameter) * box.diameter - exact
    assert errors.abs().mean() < 0.001


@pytest.mark.parametrize("number", range(len(KINDS)), ids=KINDS)
def test_every_kind_of_shape_gives_grasps_that_physics_confirms(number):
    trials = try_shape(number, seed=5, clean=6, disturbed=2)
    assert len(trials.good) and trials.features.isfinite().all()
    assert close_hand(trials.model, trials.good).holds.all()
