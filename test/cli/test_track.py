import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image

from se3flow_ros.adapters.bop import HEADER
from se3flow_ros.frames.poses import invert, make_pose, orbit, shift
from support import errors, labelled_box, photograph, standing, yawed

pytestmark = pytest.mark.usefixtures("weights")
CAMERA = orbit(np.array([0, 0, 0.05]), 0.55, 0.5, 0.6)
FRAMES, GONE = 12, (5, 6, 7)


def truth(index):
    return shift(y=0.006 * index) @ yawed(-0.04 * index) @ standing(labelled_box())


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Frames named 0, 1, ... 11, which sort wrongly as text."""
    root, box = tmp_path_factory.mktemp("recording"), labelled_box()
    for name in ("rgb", "depth"):
        (root / name).mkdir()
        (root / name / ".DS_Store").write_text("x")
    for index in reversed(range(FRAMES)):
        frame, ids = photograph([(box, truth(index))][: index not in GONE], CAMERA, index, 0.6)
        Image.fromarray(frame.colour).save(root / f"rgb/{index}.png")
        Image.fromarray((frame.depth * 1000).round().astype(np.uint16)).save(
            root / f"depth/{index}.png"
        )
    Image.fromarray(ids == 0).save(root / "mask.png")
    np.savetxt(root / "cam_K.txt", frame.intrinsics.K)
    return root


@pytest.fixture
def source(recording, tmp_path):
    return shutil.copytree(recording, tmp_path / "source")


def read_rows(path):
    header, *lines = path.read_text().splitlines()
    assert header == HEADER
    rows = [line.split(",") for line in lines]
    return {
        (int(row[1]), int(row[2])): make_pose(
            np.array(row[4].split(), float).reshape(3, 3), np.array(row[5].split(), float) / 1000
        )
        for row in rows
    }


@pytest.mark.parametrize("masked", [True, False])
def test_each_frame_that_shows_the_object_has_a_row(se3flow, prepared, source, tmp_path, masked):
    out, video = tmp_path / "poses.csv", tmp_path / "poses.mp4"
    options = {"--mask": source / "mask.png"} if masked else {"--video": video}
    run = se3flow("track", prepared(labelled_box), source, options, "--out", out, "--json")
    assert run.json["objects"][0]["lost"] == len(GONE) and f"{FRAMES}/{FRAMES}" in run.err
    rows = read_rows(out)
    assert list(rows) == [(index, 1) for index in range(FRAMES) if index not in GONE]
    for (index, _), pose in rows.items():
        angle, distance = errors(pose, invert(CAMERA) @ truth(index))
        assert angle < 5 and distance < 0.01
    if not masked:
        with av.open(str(video)) as file:
            pictures = [
                frame.to_ndarray(format="rgb24")[40:].astype(int) for frame in file.decode()
            ]
        green = [(one[..., 1] > one[..., 0] + 60).sum() > 100 for one in pictures]
        assert green == [index not in GONE for index in range(FRAMES)]


def test_a_wrong_depth_scale_gives_no_pose_and_is_named(se3flow, prepared, source, tmp_path):
    options = {"--mask": source / "mask.png", "--depth-scale": 0.01, "--out": tmp_path / "out.csv"}
    run = se3flow("track", prepared(labelled_box), source, options)
    assert run.code == 0 and "depth scale" in run.out and not read_rows(tmp_path / "out.csv")


def test_a_damaged_frame_is_named_and_nothing_is_lost(se3flow, prepared, source, tmp_path):
    (out := tmp_path / "out.csv").write_text("earlier")
    (source / "depth/4.png").write_text("cut off")
    run = se3flow("track", prepared(labelled_box), source, "--out", out)
    assert run.code == 2 and "4.png" in run.err and out.read_text() == "earlier"
    assert len(read_rows(tmp_path / "out.partial.csv")) == 4


@pytest.mark.parametrize(
    ("missing", "complaint"), [("depth/3.png", "the frame 3"), ("cam_K.txt", "--camera")]
)
def test_a_missing_file_is_named(se3flow, prepared, source, tmp_path, missing, complaint):
    (source / missing).unlink()
    run = se3flow("track", prepared(labelled_box), source, "--out", tmp_path / "out.csv")
    assert run.code == 2 and complaint in run.err and not list(tmp_path.glob("out*"))


def test_the_real_video_is_tracked_without_a_flip(se3flow, real_data, tmp_path):
    video, folder = real_data / "mustard_video", tmp_path / "obj_000005"
    se3flow("onboard", real_data / "ycbv/models/obj_000005.ply", "--units", "mm", "--out", folder)
    se3flow(
        "track", folder, video, "--mask", video / "mask_000000.png", "--out", tmp_path / "o.csv"
    )
    rows, references = (
        read_rows(tmp_path / "o.csv"),
        json.loads((video / "reference_poses.json").read_text()),
    )
    poses = [
        make_pose(np.reshape(entry["cam_R_m2c"], (3, 3)), np.divide(entry["cam_t_m2c"], 1000))
        for entry in references.values()
    ]
    angles, distances = np.transpose([errors(rows[i, 5], pose) for i, pose in enumerate(poses)])
    assert ((angles < 15) & (distances < 0.02)).mean() >= 0.95 and angles.max() < 30
