import shutil

import numpy as np
import pytest
import torch
import trimesh

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import DEMO_MUG, FORMAT, OBJECT_FILE, PreparedObject, find_object
from se3flow_ros.storage import Format

SIZE = np.array([0.06, 0.1, 0.16])


@pytest.fixture(scope="module")
def box():
    mesh = trimesh.creation.box(SIZE).apply_translation([5, 0, 0])
    mesh.faces[::2] = mesh.faces[::2, ::-1]
    return onboard([mesh])


def test_normals_point_outward_whatever_the_winding(box):
    assert ((box.points * box.normals).sum(1) > 0.029).all()
    assert np.allclose(box.centre, [5, 0, 0])
    assert box.diameter == pytest.approx(np.linalg.norm(SIZE))


def test_the_grid_finds_the_nearest_surface(box, generator):
    points = (torch.rand(2000, 3, generator=generator) - 0.5) * torch.tensor(1.2 * SIZE).float()
    found = (points - box.points[box.nearest(points)]).norm(dim=-1)
    assert (found - torch.cdist(points, box.points).amin(1)).max() < 2 * box.cell


@pytest.mark.parametrize("suffix", ["obj", "PLY", "stl", "glb", "dae"])
def test_every_format_gives_the_mesh_in_metres(tmp_path, suffix):
    path = tmp_path / f"tasse à café.{suffix}"
    Mug().mesh().apply_scale(1000).export(path, suffix.lower())
    assert np.allclose(read_mesh(path, "mm")[0].bounds, Mug().mesh().bounds, atol=1e-6)


def test_wrong_units_are_refused_with_the_likely_ones(tmp_path):
    Mug().mesh().apply_scale(1000).export(tmp_path / "mug.stl")
    with pytest.raises(Se3FlowError, match="Try --units mm"):
        read_mesh(tmp_path / "mug.stl", "m")


def test_a_cloud_is_refused(tmp_path):
    trimesh.PointCloud(Mug().mesh().vertices).export(tmp_path / "cloud.ply")
    with pytest.raises(Se3FlowError, match="no faces"):
        read_mesh(tmp_path / "cloud.ply", "m")


def test_the_shipped_mug_is_the_generated_one(mug):
    assert onboard([Mug().mesh()]).fingerprint == mug.fingerprint


def test_an_object_comes_back_from_its_folder(box, tmp_path):
    box.save(tmp_path)
    loaded = PreparedObject.load(tmp_path)
    assert torch.equal(loaded.points, box.points) and torch.equal(loaded.grid, box.grid)


def test_saving_spares_other_files_and_trained_objects(box, tmp_path):
    trained = shutil.copytree(find_object(DEMO_MUG), tmp_path / "trained")
    before = (trained / OBJECT_FILE).read_bytes()
    for folder in (tmp_path, trained):
        with pytest.raises(Se3FlowError, match="Choose"):
            box.save(folder)
    assert (trained / OBJECT_FILE).read_bytes() == before


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    Format(FORMAT.kind, FORMAT.version + 1).write(tmp_path / OBJECT_FILE, {}, {})
    with pytest.raises(Se3FlowError, match="Upgrade"):
        PreparedObject.load(tmp_path)
    (tmp_path / OBJECT_FILE).write_bytes(b"cut off")
    with pytest.raises(Se3FlowError, match="damaged"):
        PreparedObject.load(tmp_path)
