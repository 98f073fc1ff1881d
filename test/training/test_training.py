from dataclasses import replace

import pytest
import torch

from se3flow_ros.belief.field import load_field
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry.symmetry import angles
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.objects.generated import KINDS
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, Examples
from se3flow_ros.training.field import train_field
from se3flow_ros.training.journal import Checkpoint, Journal
from se3flow_ros.training.muon import Muon
from se3flow_ros.training.objective import flow_loss, in_diameters
from se3flow_ros.training.pose_flow import new_flow
from se3flow_ros.training.presets import PRESETS
from se3flow_ros.training.trials import try_shape
from se3flow_ros.training.variation import varied
from se3flow_ros.training.views import render_views
from support import plain_box

CLOUD = FlowConfig(
    width=64, blocks=2, points=64, point_tokens=16, neighbours=4, image_size=0, velocity=True
)
MAP = replace(PRESETS["small"].flow, width=64, map_size=32)


def examples_of(model, config, count, generator):
    draws = Draws(generator)
    return Examples.of(render_views(model, 64, count, draws), None, config, model.diameter, draws)


def learned(model, config, generator, steps, views=2):
    """Samples of a flow that has been shown a few views again and again, and the true poses."""
    flow, examples = new_flow(config, [model], 0), examples_of(model, config, views, generator)
    optimiser = torch.optim.Adam(flow.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        flow_loss(flow, examples, in_diameters(model), 48, Draws(generator)).backward()
        optimiser.step()
        schedule.step()
    return sample_poses(flow, flow.encode(examples.condition), 200, 5, generator), examples.truth


@pytest.mark.parametrize("config", [CLOUD, MAP, replace(MAP, category=True)])
def test_training_points_lie_on_the_object_in_their_true_poses(mug, generator, config):
    pool = ExamplePool()
    pool.add(examples_of(mug, config, 16, generator))
    batch = varied(pool[torch.arange(len(pool))], config, Draws(generator))
    local = batch.truth.inverse().apply(batch.condition.points) * (mug.size / batch.size)[:, None]
    gaps = (local - mug.points[mug.nearest(local)]).norm(dim=-1)
    if config.map_size:
        gaps[batch.condition.coverage[..., 1] < 0.99] = torch.nan
    assert gaps.nanmedian(1).values.max() < 0.005


@pytest.mark.parametrize(("config", "steps"), [(MAP, 60), (CLOUD, 500)])
def test_the_flow_learns_a_few_views(mug, generator, config, steps):
    samples, truth = learned(mug, config, generator, steps)
    for view in range(2):
        assert angles(truth.R[view : view + 1], samples.R[view], Symmetry()).median() < 0.3
        assert (samples.p[view] - truth.p[view]).norm(dim=1).median() < 0.05


def test_samples_reach_every_symmetric_mode(prepared, generator):
    box = PreparedObject.load(prepared(plain_box))
    samples, truth = learned(box, MAP, generator, 150, views=1)
    modes = truth.R @ torch.tensor(box.symmetry.turns).float()
    shares = (angles(modes, samples.R[0], Symmetry()) < 0.35).float().mean(1)
    assert len(shares) == 4 and shares.min() > 0.1


@pytest.mark.parametrize("config", [CLOUD, MAP])
@pytest.mark.parametrize("colour", [False, True])
def test_paint_has_an_effect_only_with_colour(mug, generator, config, colour):
    flow = new_flow(replace(config, colour=colour), [mug], 0)
    condition = examples_of(mug, config, 2, generator).condition
    first, second = (
        flow.encode(one).memories[0]
        for one in (condition, replace(condition, colours=1 - condition.colours))
    )
    assert torch.equal(first, second) != colour


@pytest.mark.parametrize("masked", [False, True])
def test_a_maps_background_has_an_effect_only_without_the_mask(mug, generator, masked):
    flow = new_flow(replace(MAP, masked=masked), [mug], 0)
    condition = examples_of(mug, MAP, 2, generator).condition
    repainted = torch.where(condition.coverage[..., :1] > 0, condition.colours, 1.0)
    first, second = (flow.encode(one) for one in (condition, replace(condition, colours=repainted)))
    assert torch.equal(first.memories[0], second.memories[0]) == masked
    assert first.attend.all() != masked


def test_a_restored_checkpoint_takes_the_same_next_step(tmp_path, generator):
    def make():
        network = torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False), torch.nn.LayerNorm(4))
        return network, [
            Muon([network[0].weight], 1e-3),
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


def test_muon_resumes_a_run_of_torchs_and_takes_the_same_steps(generator):
    def network():
        return torch.nn.ParameterList(
            torch.zeros(shape) for shape in ((32, 48), (48, 32), (32, 48))
        )

    def steps(*pairs):
        for _ in range(3):
            for matrices in zip(*(weights for weights, _ in pairs), strict=True):
                gradient = torch.randn(matrices[0].shape, generator=generator)
                for matrix in matrices:
                    matrix.grad = gradient.clone()
            for _, optimiser in pairs:
                optimiser.step()

    theirs, ours = network(), network()
    peer = torch.optim.Muon(list(theirs), 0.1, weight_decay=0.02, adjust_lr_fn="match_rms_adamw")
    steps((theirs, peer))
    Checkpoint.of(theirs, [peer], 1.0, 3).restore(ours, [own := Muon(list(ours), 0.1)])
    steps((theirs, peer), (ours, own))
    assert all((a - b).norm() < 0.03 * b.norm() for a, b in zip(ours, theirs, strict=True))
