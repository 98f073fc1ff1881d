import math

import pytest
import torch
from torch.nn.functional import normalize

from se3flow_ros.geometry import rotations


def axes(shape, generator):
    return normalize(torch.randn(*shape, 3, generator=generator, dtype=torch.float64), dim=-1)


@pytest.mark.parametrize("shape", [(), (64,), (4, 5)])
@pytest.mark.parametrize("angle", [0.0, 1e-12, 1e-6, 1e-3, 1.0, math.pi - 1e-3, math.pi - 1e-8])
def test_log_undoes_exp(angle, shape, generator):
    vector = angle * axes(shape, generator)
    assert torch.allclose(rotations.log(rotations.exp(vector)), vector, rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_half_turn_survives_the_round_trip(dtype, generator):
    half_turns = rotations.exp(math.pi * axes((256,), generator)).to(dtype)
    vectors = rotations.log(half_turns)
    assert torch.allclose(vectors.norm(dim=-1), torch.tensor(math.pi, dtype=dtype), atol=1e-5)
    assert torch.allclose(rotations.exp(vectors), half_turns, atol=1e-5)


def test_exp_is_the_matrix_exponential(generator):
    vectors = 2 * axes((32,), generator)
    skew = torch.linalg.cross(torch.eye(3, dtype=torch.float64)[None], vectors[:, None])
    assert torch.allclose(rotations.exp(vectors), torch.linalg.matrix_exp(skew), atol=1e-12)


@pytest.mark.parametrize(
    "stretch", [(1, 1, 1), (900, 400, 1), (1, 0.01, 0), (1, 0.5, -0.49), (1e-6, 1e-6, 1e-7)]
)
def test_the_nearest_rotation_undoes_a_stretch(stretch, generator):
    truth, axes = rotations.uniform((2, 200), generator)
    found = rotations.nearest(truth @ axes @ torch.tensor(stretch).float().diag() @ axes.mT)
    assert rotations.log(found.mT @ truth).norm(dim=-1).max() < 1e-3


@pytest.mark.parametrize("stretch", [(0, 0, 0), (1, 0, 0), (-1, -1, -1)])
def test_where_many_rotations_are_nearest_one_of_them_is_given(stretch):
    matrix = torch.tensor(stretch).float().diag()
    found = rotations.nearest(matrix)
    assert torch.allclose(found @ found.T, torch.eye(3)) and found.det() > 0
    assert (found * matrix).sum() == pytest.approx(max(map(abs, stretch)))


def test_the_karcher_mean_balances_its_logs_and_turns_with_its_samples(generator):
    samples = rotations.exp(0.5 * torch.randn(40, 3, generator=generator, dtype=torch.float64))
    weights = torch.rand(40, generator=generator, dtype=torch.float64)
    mean = rotations.karcher_mean(samples, weights)
    assert (weights @ rotations.log(mean.T @ samples)).norm() < 1e-6
    left, right = rotations.exp(3 * axes((2,), generator))
    turned = rotations.karcher_mean(left @ samples @ right, weights)
    assert torch.allclose(turned, left @ mean @ right, atol=1e-8)


def test_about_one_axis_the_karcher_mean_is_the_mean_angle_even_across_pi():
    yaws = torch.tensor([2.5, 3.0, 4.4], dtype=torch.float64)
    z = torch.tensor([0.0, 0.0, 1.0], dtype=torch.float64)
    samples, weights = rotations.exp(yaws[:, None] * z), torch.ones(3, dtype=torch.float64)
    assert torch.allclose(rotations.karcher_mean(samples, weights), rotations.exp(yaws.mean() * z))
    expected = yaws.var(correction=0) * torch.outer(z, z)
    assert torch.allclose(rotations.covariance(samples, weights), expected)


def test_covariance_is_in_fixed_axes():
    yaws = torch.tensor([[0.0, 0.0, -0.3], [0.0, 0.0, 0.3]])
    tilted = rotations.exp(yaws) @ rotations.exp(torch.tensor([math.pi / 2, 0, 0]))
    variances = rotations.covariance(tilted, torch.ones(2)).diag()
    assert torch.allclose(variances, torch.tensor([0, 0, 0.09]), atol=1e-5)
