import csv
import json
import os
import pickle

import numpy as np
import pytest
from PIL import Image

from se3flow_ros.adapters.nocs import CAMERA_K, REAL_K, NocsDataset
from se3flow_ros.frames.poses import invert, transform
from se3flow_ros.objects.prepared import FLOW_FILE, MUG_CATEGORY
from support import T_MESH_NOCS, errors, new_mug, on_table, plain_box, yawed


def tall_mug():
    return new_mug(1.2)


@pytest.fixture(scope="module")
def sight():
    return on_table(new_mug(), azimuth=1.4, turn=T_MESH_NOCS)


@pytest.mark.parametrize("scale", [0.75, 1.3])
def test_a_new_mug_gets_its_pose_and_its_size(se3flow, tmp_path, scale):
    sight = on_table(mesh := new_mug(scale), azimuth=1.4, turn=T_MESH_NOCS)
    picture = {"--picture": tmp_path / "poses.png"}
    result = se3flow("estimate", MUG_CATEGORY, sight.save(tmp_path), picture, "--json").json
    angle, distance = errors(np.array(result["pose"]), sight.truth)
    assert angle < 10 and distance < 0.015
    assert result["size"] == pytest.approx(mesh.extents, rel=0.12)


def test_a_book_is_no_mug_and_nor_is_a_mug_of_half_a_metre(se3flow, sight, tmp_path):
    box = se3flow(
        "estimate",
        MUG_CATEGORY,
        on_table(plain_box().apply_scale([2.4, 2, 0.1])).save(tmp_path),
        "--json",
    ).json
    assert not box["found"] and "shape" in box["reason"]
    huge = se3flow("estimate", MUG_CATEGORY, sight.save(tmp_path), "--depth-scale", 0.004, "--json")
    assert not huge.json["found"] and "depth scale" in huge.json["reason"]


def test_what_needs_a_mesh_is_refused(se3flow, sight, tmp_path):
    files = sight.save(tmp_path)
    assert "mesh" in se3flow("estimate", MUG_CATEGORY, files, "--sampler", "search").err
    del files["--mask"]
    assert "a point, a box or a mask" in se3flow("estimate", MUG_CATEGORY, files).err


def test_track_follows_a_category_from_its_first_mask(se3flow, sight, tmp_path, weights):
    files = sight.save(tmp_path)
    for kind in ("rgb", "depth"):
        (tmp_path / kind).mkdir()
        for number in range(2):
            os.link(files[f"--{kind}"], tmp_path / kind / f"{number}.png")
    se3flow("track", MUG_CATEGORY, tmp_path, "--mask", files["--mask"], "--out", tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    places = np.array([row["t"].split() for row in rows], float) / 1000
    assert len(places) == 2 and np.allclose(places, sight.truth[:3, 3], atol=0.015)


def write_nocs(scene, sight, count=1, synthetic=False):
    """The mug as label 2, behind a distractor, in NOCS's camera. Returns its scaled pose."""
    K = CAMERA_K if synthetic else REAL_K
    rays = (
        np.dstack([*np.meshgrid(range(640), range(480)), np.ones((480, 640))]) @ np.linalg.inv(K).T
    )
    u, v, _ = np.moveaxis((rays @ sight.frame.intrinsics.K.T).round().astype(int), -1, 0)
    at = v.clip(0, 479), u.clip(0, 639)
    depth, diagonal = sight.frame.depth[at], np.linalg.norm(new_mug().extents)
    local = transform(invert(sight.truth), (rays * depth[..., None]).reshape(-1, 3)) / diagonal
    local[depth.ravel() == 0] = 0
    millimetres = (1000 * depth).round().astype(np.uint16)
    if synthetic:
        millimetres[depth == 0] = 32001
        millimetres = np.dstack([millimetres % 256, millimetres // 256, 0 * millimetres]).astype(
            np.uint8
        )
    labels = np.where(sight.mask[at], 2, 255).astype(np.uint8)
    labels[:20, :20] = 1
    images = {
        "color": sight.frame.colour[at],
        "depth": millimetres,
        "coord": (255 * (local * [1, 1, -1] + 0.5))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
        .reshape(480, 640, 3),
        "mask": np.dstack([labels] * 3) if synthetic else labels,
    }
    scene.mkdir(parents=True)
    family = "03797390 " * synthetic
    (scene / "0000_meta.txt").write_text(
        f"1 0 {family}other\n2 6 {family}mug\n3 4 {family}unseen\n"
    )
    for kind, image in images.items():
        Image.fromarray(image).save(scene / f"0000_{kind}.png", compress_level=1)
    for path in list(scene.iterdir()):
        for number in range(1, count):
            os.link(path, path.with_name(f"{number:04d}{path.name[4:]}"))
    return sight.truth @ np.diag([*[diagonal] * 3, 1])


def publish(root, content):
    (root / "gts/real_test").mkdir(parents=True)
    (root / "gts/real_test/results_real_test_scene_1_0000.pkl").write_bytes(
        pickle.dumps(content, 2)
    )


@pytest.mark.parametrize("synthetic", [False, True])
def test_poses_and_sizes_come_from_the_coordinate_maps(sight, tmp_path, synthetic):
    write_nocs(tmp_path / "train/00000", sight, synthetic=synthetic)
    [image] = NocsDataset(tmp_path).images()
    [mug] = image.instances
    angle, distance = errors(mug.truth, sight.truth)
    assert mug.number == 6 and angle < 1 and distance < 0.001
    assert mug.size == pytest.approx(new_mug().extents, rel=0.06)
    assert image.frame().depth.max() < 6


@pytest.mark.parametrize("handle_shows", [0, 1])
def test_real275_forgives_the_yaw_of_a_hidden_handle_only(se3flow, sight, tmp_path, handle_shows):
    scaled = write_nocs(tmp_path / "real_test/scene_1", sight)
    turned = scaled @ T_MESH_NOCS.T @ yawed(1.0) @ T_MESH_NOCS
    publish(tmp_path, {"gt_RTs": turned[None], "handle_visibility": np.array([handle_shows])})
    run = se3flow("evaluate", tmp_path, "--out", tmp_path / "out", "--json")
    assert (run.json["instances"], run.json["10deg_5cm"]) == (1, 1 - handle_shows)
    assert run.json["size_error"] < 0.1 and "no category for bottle" in run.err


def test_a_pickle_that_holds_more_than_arrays_is_refused(se3flow, sight, tmp_path):
    write_nocs(tmp_path / "real_test/scene_1", sight)
    publish(tmp_path, {"gt_RTs": json.dumps})
    run = se3flow("evaluate", tmp_path, "--out", tmp_path / "out")
    assert run.code == 2 and "json.dumps, which is no array" in run.err


def test_the_real_nocs_mug(se3flow, real_data, tmp_path):
    summary = se3flow("evaluate", real_data / "nocs/original", "--out", tmp_path, "--json").json
    assert (summary["instances"], summary["10deg_2cm"]) == (1, 1)


def test_a_category_is_trained_from_meshes_and_nocs(se3flow, prepared, sight, tmp_path):
    write_nocs(tmp_path / "real_train/scene_1", sight, count=10)
    options = {"--out": tmp_path / "mug", "--nocs": tmp_path / "real_train", "--minutes": 0.01}
    run = se3flow("train", prepared(new_mug), prepared(tall_mug), "--category", options)
    assert "held-out images" in run.out and "worst side" in run.out
    assert (tmp_path / "mug" / FLOW_FILE).exists()
    again = se3flow("train", tmp_path / "mug")
    assert again.code == 2 and "Give its members" in again.err


def test_a_category_never_replaces_an_object(se3flow, prepared):
    folders = prepared(new_mug), prepared(tall_mug)
    run = se3flow("train", *folders, "--category", "--out", folders[0], "--minutes", 0.01)
    assert run.code == 2 and "holds a prepared object" in run.err
