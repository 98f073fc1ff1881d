import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from se3flow_ros.belief.evidence import gather_evidence
from se3flow_ros.belief.likelihood import measure_fit
from se3flow_ros.belief.refinement import priors, refine
from se3flow_ros.belief.residuals import distances
from se3flow_ros.belief.support import NO_SUPPORT, find_support
from se3flow_ros.geometry import alignment, rotations
from se3flow_ros.geometry.clouds import draw
from se3flow_ros.geometry.images import widened
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import choices, equations, evidence
from se3flow_ros.sensing.observation import observe


@pytest.mark.parametrize("seed", range(6))
def test_distances_in_an_image_are_scipys(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 70, 2)) < rng.choice([0.002, 0.05, 0.9])
    mask.flat[rng.integers(mask.size)] = True
    cloud, centre = np.ones((*mask.shape, 3), np.float32), np.ones(3, np.float32)
    _, outward, _, _ = evidence.survey(cloud, mask, centre, 1.0, 2.0, 1)
    assert np.allclose(outward, ndimage.distance_transform_edt(~mask), atol=1e-3)


@pytest.mark.parametrize("pixels", [0, 1, 4, 40])
def test_widening_is_a_maximum_filter(generator, pixels):
    image = torch.rand(23, 31, generator=generator)
    expected = ndimage.maximum_filter(image.numpy(), 2 * pixels + 1, mode="constant")
    assert np.array_equal(widened(image, pixels), expected)


def test_draws_follow_their_chances(generator):
    chances = torch.tensor([0, 1, 0, 0, 3, 6, 0.0])
    shares = draw(chances, 20_000, generator).bincount(minlength=7) / 20_000
    assert torch.allclose(shares, chances / 10, atol=0.01) and not shares[chances == 0].any()


def test_components_are_scipys():
    near = np.random.default_rng(0).random((80, 80)) < 0.008
    ours, theirs = choices.components(near).numpy(), connected_components(near)[1]
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_the_loosest_line_is_the_axis_that_a_cylinder_spins_on(generator):
    axis, pivot = torch.tensor([0.6, 0, 0.8]), torch.tensor([0.0, 0.3, 0])
    spokes = torch.linalg.cross(torch.randn(500, 3, generator=generator), axis[None])
    normals = torch.nn.functional.normalize(spokes)
    points = pivot + 0.5 * normals + torch.randn(500, 1, generator=generator) * axis
    rows = torch.cat([torch.linalg.cross(points, normals), normals], 1)
    [found], [through], [cost] = equations.loosest_line((rows.T @ rows / 500)[None], 1.0)
    assert abs(found @ axis) > 0.9999 and torch.allclose(through, pivot, atol=0.01) and cost < 1e-3


def test_a_table_is_found_among_clutter_and_a_cut_through_the_object_is_not(generator):
    points = torch.rand(800, 3, generator=generator) - 0.5
    points[:, 2] = 1 + 0.3 * points[:, 0] - (torch.arange(800) % 5 < 2) * points[:, 2].abs()
    plane = find_support(points, torch.tensor([[0, 0, 0.9]]), 0.003)
    assert torch.allclose(plane, torch.tensor([0.3, 0, -1, 1]) / 1.09**0.5, atol=2e-3)
    assert find_support(points, torch.tensor([[0, 0, 1.1]]), 0.003) is NO_SUPPORT


def test_kernels_and_networks_mean_the_same_distance(mug, generator):
    poses = Poses(rotations.uniform((5,), generator), torch.tensor([[0, 0, 0.4]] * 5))
    points = 0.05 * torch.randn(2500, 3, generator=generator) + poses.p[0]
    local = alignment.planar(poses.inverse(), points)
    index = mug.nearest_visible(local.movedim(0, -1), poses.inverse().p)
    nearest, normals = alignment.gather(mug.surface, index).chunk(2)
    gaps = (distances(mug, poses, points) - mug.distances(local - nearest, normals)).abs()
    assert (gaps < 1e-5).float().mean() > 0.999


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30, 0.0])
def test_a_wild_pose_harms_no_other(mug, shown, generator, value):
    seen = gather_evidence(observe(shown.frame, shown.mask, mug.diameter), mug.diameter, generator)
    poses = mug.centred(np.stack([shown.truth] * 3))
    poses.R[0], poses.p[1] = value, value
    refined, _ = refine(mug, poses, seen, 512, [0.01] * 2, prior=priors(1e-3))
    alone, _ = refine(mug, poses[2:], seen, 512, [0.01] * 2, prior=priors(1e-3))
    scores = (measure_fit(mug, one, seen, 0.002, 512).score[-1] for one in (refined, alone))
    assert torch.equal(refined.p[2], alone.p[0]) and torch.allclose(*scores)


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_is_kept_where_it_can_be_and_works_where_not(tmp_path, writable):
    cache = tmp_path / "cache"
    cache.mkdir() if writable else cache.touch()
    program = (
        "import numpy; from se3flow_ros.kernels.choices import components as c;"
        "print(c(numpy.eye(2) > 0).tolist(), sum(c.load().stats.cache_hits.values()))"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    for hits in range(1 + writable):
        output = subprocess.check_output([sys.executable, "-c", program], env=environment)
        assert output.decode().strip() == f"[0, 1] {hits}"
