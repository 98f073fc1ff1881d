"""Frames as cameras and people save them, through the command line and as ROS messages."""

import json
import struct
import zlib
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from se3flow_ros.cli.main import main
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import orbit
from se3flow_ros.networks import choose_device
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing import messages
from se3flow_ros.sensing.frame import Frame, Intrinsics
from support import Sight, errors, labelled_box, on_table, photograph, standing, striped_can


@pytest.fixture(scope="module")
def box():
    return on_table(labelled_box(), azimuth=0.4)


@pytest.fixture(scope="module")
def estimator(prepared):
    return Estimator(prepared(labelled_box), Dinov2(choose_device("cpu")))


@pytest.fixture
def estimate(prepared, tmp_path, capsys):
    """The exit code with the JSON or the message, after `spoil` has had the folder of files."""

    def run(sight, spoil=lambda folder: None, **options):
        files = sight.save(tmp_path)
        spoil(tmp_path)
        for name, value in options.items():
            files["--" + name.replace("_", "-")] = (
                tmp_path / value if f"--{name}" in files else value
            )
        words = [str(item) for pair in files.items() for item in pair]
        code = main(["estimate", str(prepared(labelled_box)), *words, "--json"])
        out, err = capsys.readouterr()
        return code, json.loads(out) if code == 0 else err

    return run


def assert_right(pose, truth):
    angle, distance = errors(np.array(pose), truth)
    assert angle < 3 and distance < 0.004


def with_unknowns(sight):
    depth, rng = sight.frame.depth.copy(), np.random.default_rng(0)
    holes = sight.mask & (rng.random(depth.shape) < 0.3)
    depth[holes] = rng.choice([np.nan, -np.inf, np.inf, 0, -1], holes.sum())
    return replace(sight, frame=replace(sight.frame, depth=depth))


def remapped(sight, K, size, distortion=()):
    """The same scene through another lens."""
    pixels = np.stack(np.meshgrid(range(size[0]), range(size[1])), -1).astype(np.float32)
    source = cv2.undistortPoints(
        pixels.reshape(-1, 1, 2),
        np.array(K),
        np.array(distortion or [0.0] * 4),
        P=sight.frame.intrinsics.K,
    ).reshape(pixels.shape)
    colour, depth, mask = (
        cv2.remap(image, source, None, cv2.INTER_NEAREST)
        for image in (sight.frame.colour, sight.frame.depth, sight.mask.astype(np.uint8))
    )
    frame = Frame(colour, depth, Intrinsics(np.array(K), None, distortion))
    return replace(sight, frame=frame, mask=mask > 0)


def cut_by_the_edge(sight):
    first = int(np.quantile(np.nonzero(sight.mask)[1], 0.25))
    K = sight.frame.intrinsics.K
    turn = np.arctan((K[0, 2] - first) / K[0, 0]) - np.arctan(K[0, 2] / K[0, 0])
    camera = sight.T_base_camera.copy()
    camera[:3, :3] = camera[:3, :3] @ cv2.Rodrigues(np.array([0, -turn, 0]))[0]
    frame, ids = photograph([(labelled_box(), sight.T_base_object)], camera)
    assert (ids == 0)[:, 0].any()
    return Sight(frame, ids == 0, camera, sight.T_base_object)


def grey(sight):
    colour = np.array(Image.fromarray(sight.frame.colour).convert("L").convert("RGB"))
    return replace(sight, frame=replace(sight.frame, colour=colour))


def with_a_finger(sight):
    rows, columns = np.nonzero(sight.mask)
    finger = np.s_[rows.max() - 50 : rows.max() - 30, columns.min() - 30 : columns.min() + 25]
    colour, depth, mask = sight.frame.colour.copy(), sight.frame.depth.copy(), sight.mask.copy()
    colour[finger], depth[finger], mask[finger] = (
        (220, 170, 140),
        depth[mask & (depth > 0)].min() - 0.02,
        True,
    )
    return replace(sight, frame=Frame(colour, depth, sight.frame.intrinsics), mask=mask)


@pytest.mark.parametrize(
    "change",
    [
        with_unknowns,
        grey,
        with_a_finger,
        cut_by_the_edge,
        lambda sight: replace(sight, mask=sight.mask.astype(np.uint8) * 255),
        lambda sight: remapped(sight, [[500, 0, 300], [0, 700, 250], [0, 0, 1.0]], (640, 480)),
        lambda sight: remapped(sight, [[1400, 0, 1104], [0, 1400, 621], [0, 0, 1.0]], (2208, 1242)),
        lambda sight: remapped(
            sight, [[600, 0, 440], [0, 600, 320], [0, 0, 1.0]], (640, 480), (-0.3, 0.1, 0.01, 0.0)
        ),
    ],
    ids=["unknown depths", "mono", "finger", "cut", "0/255", "fx and fy", "2K", "distortion"],
)
def test_ordinary_variations_give_the_same_pose(estimator, box, change):
    sight = change(box)
    belief = estimator.estimate(sight.frame, sight.mask)
    assert_right(belief.pose, sight.truth)


def test_a_mono_image_of_a_colourful_object_is_judged_by_brightness(prepared):
    sight = grey(on_table(striped_can()))
    estimator = Estimator(prepared(striped_can), Dinov2(choose_device("cpu")))
    belief = estimator.estimate(sight.frame, sight.mask)
    angle, distance = errors(belief.pose, sight.truth)
    assert angle < 8 and distance < 0.004 and belief.confidence > 0.5


def test_other_file_types_give_the_same_pose(estimate, box):
    def save(folder):
        Image.fromarray(box.frame.colour).save(folder / "a.JPG", quality=85)
        Image.fromarray(with_unknowns(box).frame.depth).save(folder / "a.TIFF")
        Image.fromarray(box.mask[..., None] * np.uint8([200, 0, 0])).save(folder / "m.jpg")

    assert_right(
        estimate(box, save, rgb="a.JPG", depth="a.TIFF", mask="m.jpg")[1]["pose"], box.truth
    )


@pytest.mark.parametrize("scale", [1e-6, 1e-4, 1e-2, 1])
def test_a_wrong_depth_scale_never_gives_a_pose(estimate, box, scale):
    code, answer = estimate(box, depth_scale=scale)
    assert code == 0 and answer["pose"] is None and "depth scale" in answer["reason"]


def test_a_frame_of_zero_depth_is_not_found(estimator, box):
    with pytest.raises(NotFound, match="have a depth"):
        estimator.estimate(replace(box.frame, depth=0 * box.frame.depth), box.mask)


def saving(name, values):
    return lambda folder: Image.fromarray(values).save(folder / name)


def huge_png(folder, side):
    """Only its header, which is all that may be read."""
    data = bytearray((folder / "rgb.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (folder / "rgb.png").write_bytes(data)


def two_colours():
    labels = np.zeros((480, 640, 3), np.uint8)
    labels[100:200, 100:200, 0] = labels[200:300, 300:400, 1] = 255
    return labels


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (saving("depth.png", np.full((480, 640), 90, np.uint8)), ["depth.png", "8-bit"]),
        (saving("depth.png", two_colours()), ["depth.png", "colourised"]),
        (saving("rgb.png", np.full((480, 640), 900, np.uint16)), ["rgb.png", "swapped"]),
        (saving("mask.png", two_colours()), ["mask.png", "Keep one"]),
        (saving("depth.png", np.ones((240, 320), np.uint16)), ["320x240", "640x480"]),
        (lambda f: (f / "camera.json").write_text(json.dumps({"cam_K": [0] * 9})), ["calibrated"]),
        (
            lambda f: (f / "camera.json").write_text("1400 0 960 0 1400 540 0 0 1"),
            ["1920x1080", "640x480"],
        ),
        (lambda f: (f / "rgb.png").write_bytes((f / "rgb.png").read_bytes()[:900]), ["rgb.png"]),
        (lambda f: (f / "camera.json").write_bytes(b"\x89PNG\xff\x00"), ["camera.json"]),
        (lambda folder: huge_png(folder, 7000), ["7000x7000", "36 megapixels"]),
        (lambda folder: huge_png(folder, 60000), ["too large"]),
    ],
)
def test_what_cannot_be_right_is_refused_with_its_cause(estimate, box, spoil, words):
    code, message = estimate(box, spoil)
    assert code == 2 and all(word in message for word in words), message


def message_of(values, encoding, padding=0):
    rows = values.reshape(len(values), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        height=len(values),
        width=values.shape[1],
        step=rows.shape[1],
        encoding=encoding,
        is_bigendian=values.dtype.byteorder == ">",
        data=rows.tobytes(),
    )


@pytest.mark.parametrize("padding", [0, 5])
def test_every_encoding_gives_the_same_frame(box, padding):
    colour, depth = box.frame.colour, box.frame.depth
    for encoding, order in {
        "rgb8": [0, 1, 2],
        "bgr8": [2, 1, 0],
        "rgba8": [0, 1, 2, 0],
        "bgra8": [2, 1, 0, 1],
    }.items():
        image = message_of(colour[..., order].copy(), encoding, padding)
        assert np.array_equal(messages.from_colour(image), colour)
    for kind, encoding, scale in (("u2", "16UC1", 1000), ("f4", "32FC1", 1)):
        for order in "<>":
            image = message_of((depth * scale).astype(order + kind), encoding, padding)
            assert np.allclose(messages.from_depth(image), depth, atol=0.0011)
    with pytest.raises(Se3FlowError, match="8-bit"):
        messages.from_depth(message_of(colour, "rgb8"))
    with pytest.raises(Se3FlowError, match="several labels"):
        messages.from_mask(message_of(two_colours(), "bgr8"))


def test_a_rectified_topic_takes_the_projection_and_no_distortion():
    K, P = [600, 0, 320, 0, 600, 240, 0, 0, 1], [550, 0, 318, 0, 0, 560, 240, 0, 0, 0, 1, 0]
    info = SimpleNamespace(
        k=K, p=P, d=[-0.3, 0, 0, 0, 0], distortion_model="plumb_bob", height=480, width=640
    )
    raw, rectified = (
        messages.from_info(info, f"/direct/{name}") for name in ("image_raw", "image_rect_color")
    )
    assert (raw.K[0, 0], rectified.K[0, 0]) == (600, 550)
    assert any(raw.distortion) and not any(rectified.distortion)


@pytest.mark.parametrize("seed", range(4))
def test_the_pose_follows_a_turned_camera(estimator, seed):
    rng, mesh = np.random.default_rng(seed), labelled_box()
    camera, pose = orbit(np.array([0, 0, 0.07]), 0.55, 0.4, 0.6), standing(mesh)
    turn = [*rng.uniform(-0.15, 0.15, 2), rng.uniform(-np.pi, np.pi)]
    camera[:3, :3] = camera[:3, :3] @ cv2.Rodrigues(np.array(turn))[0]
    frame, ids = photograph([(mesh, pose)], camera, seed)
    assert_right(camera @ estimator.estimate(frame, ids == 0).pose, pose)
