from dataclasses import replace

import pytest
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow import path
from se3flow_ros.flow.checkpoint import load_flow
from se3flow_ros.flow.condition import Condition, make_condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.geometry import rotations
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE, find_object
from se3flow_ros.sensing.observation import observe


@pytest.fixture
def flow(mug):
    return load_flow(find_object(DEMO_MUG) / FLOW_FILE, mug)


@pytest.fixture
def condition(generator):
    def noise(*shape):
        return torch.randn(2, *shape, generator=generator)

    return Condition(
        noise(256, 3) / 4, noise(256, 3), noise(36, 384), noise(36, 3) / 4, noise(36) > 0
    )


def sample(flow, condition):
    return sample_poses(flow, condition, 8, 5, torch.Generator().manual_seed(1))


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
    images = observe(hidden.frame, hidden.mask, mug.diameter, mug.device).images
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
