import json

import numpy as np
import pytest
from PIL import Image

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.camera_file import read_camera
from se3flow_ros.sensing.files import read_frame, read_mask

K = [[600.0, 0.0, 32.0], [0.0, 610.0, 24.0], [0.0, 0.0, 1.0]]
FLAT = np.ravel(K).tolist()
MASK = np.pad(np.ones((20, 24), np.uint8), ((8, 20), (16, 24)))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"cam_K": FLAT}),
        json.dumps({"7": {"cam_K": FLAT}}),
        json.dumps({"fx": 600, "fy": 610, "cx": 32, "cy": 24}),
        f"\ufeffimage_width: 64\r\nimage_height: 48\r\ncamera_matrix:\r\n  data: {FLAT}\r\n",
        "6e2 0 32\n0 610 24\n0 0 1\n",
        "# K: saved by hand\n[[600, 0, 32],\n [0, 610, 24],\n [0, 0, 1]]",
        "fx: 6e2\nfy: 610\ncx: 32\ncy: 24\n",
        f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  rows: 3\n  data: {FLAT}\n",
        f"header: {{frame_id: a}}\nheight: 48\nwidth: 64\nd: [0.0]\nk: {FLAT}\n---\n",
        json.dumps({"width": 64, "height": 48, "intrinsic_matrix": np.ravel(K, "F").tolist()}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_kind_of_camera_file_gives_the_matrix(tmp_path, text, encoding):
    (tmp_path / "camera").write_text(text.lstrip("\ufeff") if "16" in encoding else text, encoding)
    assert np.array_equal(read_camera(tmp_path / "camera")[0].K, K)


@pytest.mark.parametrize(
    ("content", "meant"),
    [
        ({"cam_k": FLAT}, "cam_K"),
        ({"cam_K": FLAT, "depth_scal": 0.1}, "depth_scale"),
        ({"cam_K": FLAT, "distortion": [0.1]}, "distortion_coefficients"),
    ],
)
def test_a_misspelt_key_is_offered_the_nearest(tmp_path, content, meant):
    (tmp_path / "camera").write_text(json.dumps(content))
    with pytest.raises(Se3FlowError, match=f"Is '{meant}' meant"):
        read_camera(tmp_path / "camera")


def test_a_transposed_matrix_is_refused(tmp_path):
    np.savetxt(tmp_path / "K.txt", np.transpose(K))
    with pytest.raises(Se3FlowError, match="row by row"):
        read_camera(tmp_path / "K.txt")


@pytest.mark.parametrize(
    ("name", "value", "stated"),
    [
        ("depth.png", np.uint16(500), {}),
        ("depth.png", np.uint16(5000), {"depth_scale": 0.1}),
        ("depth.tiff", np.float32(0.5), {}),
        ("depth.npy", np.float64(0.5), {}),
    ],
)
def test_every_kind_of_depth_gives_metres(tmp_path, name, value, stated):
    Image.new("RGBA", (64, 48)).save(tmp_path / "rgb.png")
    (tmp_path / "camera.json").write_text(json.dumps({"cam_K": FLAT, **stated}))
    depth = np.full((48, 64), value)
    np.save(tmp_path / name, depth) if "npy" in name else Image.fromarray(depth).save(
        tmp_path / name
    )
    frame = read_frame(tmp_path / "rgb.png", tmp_path / name, tmp_path / "camera.json")
    assert np.allclose(frame.depth, 0.5)


@pytest.mark.parametrize(
    ("name", "mode", "value"),
    [
        ("m.png", "L", 1),
        ("m.png", "L", 255),
        ("m.png", "P", 3),
        ("m.png", "RGB", 255),
        ("m.jpg", "RGB", 255),
    ],
)
def test_every_kind_of_mask_gives_the_region(tmp_path, name, mode, value):
    Image.fromarray(MASK * value).convert(mode).save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name), MASK > 0)


def test_a_mask_may_be_an_opacity_or_a_palette_that_starts_with_white(tmp_path):
    photo = np.random.default_rng(0).integers(1, 255, (*MASK.shape, 3), np.uint8)
    swapped = Image.fromarray(1 - MASK).convert("P")
    swapped.putpalette([255, 255, 255, 0, 0, 0])
    cut_outs = (Image.fromarray(np.dstack([rgb, 255 * MASK])) for rgb in (photo, 0 * photo))
    for image in (swapped, *cut_outs):
        image.save(tmp_path / "m.png")
        assert np.array_equal(read_mask(tmp_path / "m.png"), MASK > 0)


def test_several_labels_are_refused(tmp_path):
    Image.fromarray(MASK + 2 * np.roll(MASK, 20, 0)).save(tmp_path / "labels.png")
    with pytest.raises(Se3FlowError, match=r"several labels \(1, 2\)"):
        read_mask(tmp_path / "labels.png")
