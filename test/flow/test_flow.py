from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow import path
from se3flow_ros.flow.checkpoint import load_flow, load_report
from se3flow_ros.flow.condition import Condition, make_condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.geometry import rotations
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE, find_object
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.observation import observe
from se3flow_ros.training.presets import PRESETS

STORED = Path(__file__).parent / "stored"
"""A tiny flow of each released format, with the samples that its release drew for `condition`."""


@pytest.fixture
def flow(mug):
    return load_flow(STORED / "flow-1.safetensors", mug)


@pytest.fixture
def condition():
    rng = np.random.default_rng(0)
    shapes = (256, 3), (256, 3), (36, 8), (36, 3), (36,)
    points, colours, patches, places, shown = (
        torch.tensor(rng.normal(size=(2, *shape))).float() for shape in shapes
    )
    coverage = torch.ones(2, 256, 2)
    return Condition(points / 4, colours + 0.5, coverage, patches, places / 4, shown > 0)


def sample(flow, condition):
    return sample_poses(flow, flow.encode(condition), 8, 5, torch.Generator().manual_seed(1))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_flow_of_each_format_gives_the_same_samples(mug, condition, version):
    path = STORED / f"flow-{version}.safetensors"
    samples = sample(load_flow(path, mug), condition).numpy()
    assert np.allclose(samples[:, :2], load_report(path)["samples"], atol=1e-3)


def test_a_hidden_handle_leaves_an_arc_of_raw_samples(dino, hidden):
    config = EstimateConfig(sampler="flow", selection="none")
    belief = Estimator(DEMO_MUG, dino, config).estimate(hidden.frame, hidden.mask)
    turns = hidden.truth[:3, :3].T @ belief.poses[:, :3, :3]
    yaws = np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0]))
    assert np.mean((turns[:, 2, 2] > np.cos(np.radians(10))) & (np.abs(yaws) < 80)) >= 0.9
    assert all(np.abs(yaws - yaw).min() < 10 for yaw in range(-25, 26, 5))


def test_a_point_map_is_the_same_for_a_rolled_camera(shown, mug, generator):
    images = observe(shown.frame, shown.mask, mug.diameter).images
    (fx, _, cx), (_, fy, cy), _ = images.K[0].tolist()
    K = torch.tensor([[[fy, 0, cy], [0, fx, images.mask.shape[2] - 1 - cx], [0, 0, 1]]])
    layers = (layer.rot90(1, (1, 2)) for layer in (images.colour, images.depth, images.mask))
    first, second = (
        make_condition(one, None, PRESETS["small"].flow, mug.diameter, generator)[0].coverage[
            0, :, 0
        ]
        for one in (images, MaskedImages(*layers, K))
    )
    assert min((first - other).abs().mean() for other in (second, second.flip(0))) < 0.08


def test_the_path_is_a_geodesic_at_constant_speed(generator):
    start, end = path.prior((64,), generator), path.prior((64,), generator)
    whole = rotations.log(start.R.mT @ end.R)
    now = path.between(start, end, torch.full((64, 1), 0.3))
    angular, linear = path.velocity(now, end, 0.7)
    assert torch.allclose(angular, whole, atol=1e-4)
    assert torch.allclose(linear, end.p - start.p, atol=1e-5)


def test_background_tokens_have_no_effect_and_object_tokens_do(flow, condition):
    def disturbed(where):
        return sample(flow, replace(condition, patches=condition.patches + 5 * where[..., None]))

    clean = sample(flow, condition)
    assert torch.equal(disturbed(~condition.shown).R, clean.R)
    assert torch.equal(disturbed(~condition.shown).p, clean.p)
    assert (disturbed(condition.shown).R - clean.R).abs().max() > 1e-3


def test_background_pixels_do_not_reach_dinov2(hidden, mug, dino, generator):
    images = observe(hidden.frame, hidden.mask, mug.diameter).images
    repainted = replace(images, colour=torch.where(images.mask[..., None], images.colour, 1.0))
    first, second = (
        make_condition(i, dino, FlowConfig(), mug.diameter, generator)[0]
        for i in (images, repainted)
    )
    assert torch.equal(first.patches, second.patches)
    assert first.shown.any() and not first.shown.all()


def test_samples_are_rotations(flow, condition):
    R = sample(flow, condition).R
    assert torch.allclose(R @ R.mT, torch.eye(3), atol=1e-4)
    assert (R.det() > 0).all()


def test_weights_for_another_mesh_are_refused(mug):
    with pytest.raises(Se3FlowError, match="another mesh"):
        load_flow(find_object(DEMO_MUG) / FLOW_FILE, replace(mug, fingerprint="other"))
