"""Frames, masks and camera calibrations from files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.pixels import depth_in_metres, object_mask


def read_frame(rgb: Path, depth: Path, camera: Path, depth_scale: float | None = None) -> Frame:
    """`depth_scale` is metres per unit; without it, the camera file's or the depth type's."""
    intrinsics, stated_scale = read_camera(camera, rgb.stem)
    return read_images(rgb, depth, intrinsics, depth_scale or stated_scale)


def read_images(rgb: Path, depth: Path, intrinsics: Intrinsics, depth_scale: float | None) -> Frame:
    """A frame from its two image files."""
    with reading("colour image", rgb):
        colour = np.array(Image.open(rgb).convert("RGB"))
    with reading("depth image", depth):
        raw = np.load(depth) if depth.suffix.lower() == ".npy" else np.array(Image.open(depth))
        metres = depth_in_metres(raw, depth_scale)
    return Frame(colour, metres, intrinsics)


def read_mask(path: Path) -> np.ndarray:
    """(H, W) bool."""
    with reading("mask", path):
        image = Image.open(path)
        if image.format == "JPEG":
            return np.array(image.convert("L")) > 127
        if len(image.getbands()) == 1:
            return object_mask(np.array(image))
        rgba = np.array(image.convert("RGBA"))
        return object_mask(rgba[..., :3].sum(-1) * (rgba[..., 3] > 127))


def read_camera(path: Path, image_name: str = "") -> tuple[Intrinsics, float | None]:
    """Intrinsics from BOP JSON, ROS YAML or a 3x3 matrix, and BOP's metres per depth unit.

    `image_name` picks the entry of a BOP `scene_camera.json`.
    """
    with reading("camera file", path):
        text = path.read_text(encoding="utf-8-sig")
        if ":" not in text:
            return Intrinsics(np.loadtxt(text.replace(",", " ").splitlines()).reshape(3, 3)), None
        entry = json.loads(text) if text.lstrip().startswith("{") else yaml.safe_load(text)
        if all(str(key).isdigit() for key in entry):
            entry = _entry_for_image(entry, image_name)
        size = None
        for prefix in ("", "image_"):
            if prefix + "width" in entry:
                size = int(entry[prefix + "height"]), int(entry[prefix + "width"])
        distortion = ()
        if "camera_matrix" in entry:
            values = entry["camera_matrix"]["data"]
            distortion = entry.get("distortion_coefficients", {}).get("data", ())
        elif "cam_K" in entry:
            values = entry["cam_K"]
        elif "fx" in entry:
            values = [entry["fx"], 0, entry["cx"], 0, entry["fy"], entry["cy"], 0, 0, 1]
        else:
            raise ValueError("it has none of cam_K, camera_matrix and fx")
        intrinsics = Intrinsics.of(values, size, entry.get("distortion_model", ""), distortion)
        return intrinsics, float(entry["depth_scale"]) / 1000 if "depth_scale" in entry else None


def _entry_for_image(entries: dict[Any, Any], image_name: str) -> dict[str, Any]:
    by_number = {int(key): entry for key, entry in entries.items()}
    if image_name.isdigit() and int(image_name) in by_number:
        return dict(by_number[int(image_name)])
    if len({(str(entry["cam_K"]), entry.get("depth_scale")) for entry in entries.values()}) != 1:
        raise ValueError(f"its cameras differ, and none is listed for the image '{image_name}'")
    return dict(next(iter(entries.values())))


@contextmanager
def reading(what: str, path: Path) -> Iterator[None]:
    """Gives any error in reading a file the file's name."""
    if not path.is_file():
        raise Se3FlowError(f"The {what} {path} does not exist.")
    if not path.stat().st_size:
        raise Se3FlowError(f"The {what} {path} is empty.")
    try:
        yield
    except KeyError as error:
        raise Se3FlowError(f"The {what} {path} lacks {error}.") from error
    except (Se3FlowError, OSError, EOFError, ValueError, TypeError, yaml.YAMLError) as error:
        raise Se3FlowError(f"The {what} {path} cannot be used: {error}") from error
