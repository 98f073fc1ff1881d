import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from se3flow_ros.evaluation.run import JOURNAL
from support import labelled_box, on_table

SIGHTS = {image: on_table(labelled_box(), azimuth=0.2 * image) for image in (1, 2, 3)}


@pytest.fixture
def dataset(tmp_path):
    """Three images, of which the last lists no instance."""
    root = tmp_path / "<b>set"
    scene = root / "test/000007"
    for folder in (root / "models", scene / "rgb", scene / "depth", scene / "mask_visib"):
        folder.mkdir(parents=True)
    labelled_box().apply_scale(1000).export(root / "models/obj_000005.ply")
    truths, cameras = {}, {}
    for image, sight in SIGHTS.items():
        Image.fromarray(sight.frame.colour).save(scene / f"rgb/{image:06d}.png")
        Image.fromarray((sight.frame.depth * 1e4).astype(np.uint16)).save(
            scene / f"depth/{image:06d}.png"
        )
        Image.fromarray(sight.mask).save(scene / f"mask_visib/{image:06d}_000000.png")
        R, t = sight.truth[:3, :3].flatten().tolist(), (1000 * sight.truth[:3, 3]).tolist()
        truths[image] = [{"obj_id": 5, "cam_R_m2c": R, "cam_t_m2c": t}] * (image < 3)
        cameras[image] = {"cam_K": sight.frame.intrinsics.K.flatten().tolist(), "depth_scale": 0.1}
    (scene / "scene_gt.json").write_text(json.dumps(truths))
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    return root


@pytest.fixture
def evaluate(se3flow, dataset, prepared, tmp_path):
    shutil.copytree(prepared(labelled_box), tmp_path / "objects/obj_000005")
    folders = {"--out": tmp_path / "out", "--objects": tmp_path / "objects"}
    return lambda *options: se3flow("evaluate", dataset, folders, "--json", *options)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_bare_data_set_gives_bops_files_and_a_report(se3flow, dataset, tmp_path):
    summary = se3flow("evaluate", dataset, "--out", tmp_path / "out", "--json").json
    assert (summary["instances"], summary["5deg_2cm"], summary["add_s"], summary["coverage"]) == (
        2,
        1,
        1,
        1,
    )
    first, _ = rows(tmp_path / "out/poses.csv")
    assert list(first) == ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
    assert (first["scene_id"], first["im_id"], first["obj_id"]) == ("7", "1", "5")
    assert np.allclose(np.array(first["t"].split(), float), 1000 * SIGHTS[1].truth[:3, 3], atol=5)
    assert np.allclose(
        np.array(first["R"].split(), float), SIGHTS[1].truth[:3, :3].flatten(), atol=0.06
    )
    assert len(rows(tmp_path / "out/hypotheses.csv")) == 100
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;set" in page and "<b>" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 3


def test_a_killed_run_is_resumed(evaluate, tmp_path):
    evaluate()
    journal, before = tmp_path / "out" / JOURNAL, rows(tmp_path / "out/poses.csv")
    journal.write_bytes(journal.read_bytes()[:-500])
    assert "1 of 2 images are done" in evaluate().err
    after = rows(tmp_path / "out/poses.csv")
    assert after[0] == before[0] and after[1]["R"] == before[1]["R"]
    refused = evaluate("--seed", 1)
    assert refused.code == 2 and "other options" in refused.err


def test_other_peoples_results_are_spared(evaluate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/poses.csv").write_text("mine")
    assert evaluate().code == 2 and (tmp_path / "out/poses.csv").read_text() == "mine"


def test_the_targets_file_chooses_the_images(evaluate, dataset):
    targets = [{"scene_id": 7, "im_id": 2, "obj_id": 5, "inst_count": 1}]
    (dataset / "test_targets_bop19.json").write_text(json.dumps(targets))
    assert evaluate().json["instances"] == 1


@pytest.mark.parametrize("packed", [False, True])
def test_detections_replace_the_true_masks(evaluate, dataset, tmp_path, packed):
    def detection(mask, score):
        changes = np.flatnonzero(np.diff(np.r_[False, mask.flatten("F"), ~mask[-1, -1]]))
        counts = np.diff(changes, prepend=0).tolist()
        if packed:
            counts = coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
        runs = {"counts": counts, "size": [480, 640]}
        return {
            "scene_id": 7,
            "image_id": 1,
            "category_id": 5,
            "score": score,
            "segmentation": runs,
        }

    shutil.rmtree(dataset / "test/000007/mask_visib")
    found = [detection(np.roll(SIGHTS[1].mask, 200, 1), 0.9), detection(SIGHTS[1].mask, 0.6)]
    (tmp_path / "cnos.json").write_text(json.dumps(found))
    summary = evaluate("--detections", tmp_path / "cnos.json").json
    assert (summary["instances"], summary["found"], summary["5deg_2cm"]) == (2, 1, 0.5)


def test_true_poses_do_not_reach_the_estimator(evaluate, dataset, tmp_path):
    evaluate()
    before = rows(tmp_path / "out/poses.csv")
    shutil.rmtree(tmp_path / "out")
    entry = {"obj_id": 5, "cam_R_m2c": np.eye(3).flatten().tolist(), "cam_t_m2c": [0, 0, 900]}
    (dataset / "test/000007/scene_gt.json").write_text(json.dumps({"1": [entry]}))
    assert evaluate().json["10deg_5cm"] == 0
    assert rows(tmp_path / "out/poses.csv")[0]["R"] == before[0]["R"]


def test_real_frames_with_heavy_occlusion(se3flow, real_data, tmp_path):
    summary = se3flow("evaluate", real_data / "lmo", "--out", tmp_path, "--json").json
    assert summary["10deg_5cm"] >= 7 / 8 and summary["wrong_and_sure"] == 0
