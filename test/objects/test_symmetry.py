import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import make_pose
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import PreparedObject
from support import bowl, labelled_box, plain_box

ASKEW = make_pose(Rotation.from_rotvec([0.4, -0.9, 0.3]).as_matrix(), [0.2, 0, 0])


@pytest.mark.parametrize(
    ("mesh", "turns", "axes"),
    [
        (trimesh.creation.box([0.06] * 3), 24, 0),
        (trimesh.creation.box([0.01, 0.014, 0.16]), 4, 0),
        (trimesh.creation.cylinder(0.03, 0.05, sections=3), 6, 0),
        (trimesh.creation.cylinder(0.03, 0.1, sections=64), 2, 1),
        (bowl(), 1, 1),
        (trimesh.creation.icosphere(3, 0.04), 1, 3),
    ],
    ids=["cube", "pen", "prism", "cylinder", "bowl", "ball"],
)
def test_symmetries_are_found_in_any_frame(mesh, turns, axes):
    model = onboard([mesh.copy().apply_transform(ASKEW)])
    assert (len(model.symmetry.turns), len(model.symmetry.axes)) == (turns, axes)
    copies = model.points.new_tensor(model.symmetry.transforms(5))
    moved = model.points[:300] @ copies[:, :3, :3].mT + copies[:, None, :3, 3]
    assert (moved - model.points[model.nearest(moved)]).norm(dim=-1).max() < 0.03 * model.diameter


def test_a_label_or_a_handle_breaks_symmetry(prepared, mug):
    plain, labelled = (PreparedObject.load(prepared(make)) for make in (plain_box, labelled_box))
    assert (len(plain.symmetry.turns), len(labelled.symmetry.turns), len(labelled.lookalikes)) == (
        4,
        1,
        3,
    )
    assert mug.symmetry.describe() == "none"


def test_the_users_symmetry_wins():
    assert onboard([labelled_box()], ["z:2"]).symmetry.describe().endswith("180° about z")


def test_a_box_rests_on_its_six_faces(prepared):
    heights = PreparedObject.load(prepared(plain_box)).rests[:, 3]
    assert set(np.round(heights.numpy() * 1000)) == {25, 45, 70}


@pytest.mark.parametrize(("number", "turns", "axes"), [(13, 1, 1), (1, 1, 0), (16, 8, 0)])
def test_scans_with_baked_in_light(real_data, number, turns, axes):
    symmetry = onboard(read_mesh(real_data / f"ycbv/models/obj_{number:06d}.ply", "mm")).symmetry
    assert (len(symmetry.turns), len(symmetry.axes)) == (turns, axes)
