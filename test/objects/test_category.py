import numpy as np
import pytest
import torch
import trimesh

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.objects.category import Category
from se3flow_ros.objects.mug_family import random_mug
from se3flow_ros.objects.onboard import OnboardConfig, prepare_surface
from se3flow_ros.objects.prepared import MUG_CATEGORY, PreparedObject, find_object


def members(meshes):
    config = OnboardConfig(points=4000, faces=600, cells=32)
    return {f"member {n}": prepare_surface([mesh], config) for n, mesh in enumerate(meshes)}


def mugs():
    return [random_mug(np.random.default_rng(seed)) for seed in range(3)]


def test_the_typical_shape_is_in_nocs_frame():
    typical = Category.of(members(mugs()), up="z").typical
    assert typical.centre == [0, 0, 0] and typical.symmetry.describe() == "none"
    # Most of a mug lies away from its handle, and only its floor is near its axis.
    x, y, z = (typical.points - typical.points.median(0).values).T
    assert typical.points[:, 0].mean() < -0.003 and y[x.hypot(z) < 0.01].max() < -0.02


def test_a_member_with_other_axes_is_named():
    meshes = mugs()
    meshes[1].apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0]))
    with pytest.raises(Se3FlowError, match="member 1 fits the others far better"):
        Category.of(members(meshes), up="z")


@pytest.mark.parametrize(
    ("make", "symmetry"),
    [
        (lambda tall: trimesh.creation.cylinder(0.03, tall, 48), "any turn about y"),
        (lambda tall: trimesh.creation.box([0.04, 0.07, tall]), "2 alike orientations"),
    ],
)
def test_only_turns_about_the_upward_axis_are_symmetries(make, symmetry):
    found = Category.of(members(map(make, (0.025, 0.1, 0.12))), up="z").typical.symmetry.describe()
    assert found.startswith(symmetry) and "end over end" not in found


def test_a_resized_shape_still_finds_its_nearest_points(generator):
    size = np.array([0.09, 0.16, 0.07])
    model = PreparedObject.load(find_object(MUG_CATEGORY)).sized(size)
    assert np.allclose(model.size, size)
    probes = model.points[:500] + 0.004 * torch.randn(500, 3, generator=generator)
    found = (probes - model.points[model.nearest(probes)]).norm(dim=1)
    assert (found - torch.cdist(probes, model.points).amin(1)).mean() < model.cell / 2
