"""Frames, masks and camera calibrations from files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import invert, make_pose
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.pixels import depth_in_metres, object_mask
from se3flow_ros.storage import reading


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
    """See `CameraFile.calibration`."""
    return CameraFile(path).calibration(image_name)


class CameraFile:
    """BOP JSON, ROS YAML or a 3x3 matrix. An image's name picks a `scene_camera.json` entry."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading("camera file", path):
            text = path.read_text(encoding="utf-8-sig")
            if ":" not in text:
                content: Any = {"cam_K": np.loadtxt(text.replace(",", " ").splitlines())}
            else:
                content = (
                    json.loads(text) if text.lstrip().startswith("{") else yaml.safe_load(text)
                )
            listed = all(str(key).isdigit() for key in content)
            self._entries: dict[int, Any] = (
                {int(key): content[key] for key in content} if listed else {-1: content}
            )

    def calibration(self, image_name: str) -> tuple[Intrinsics, float | None]:
        """The intrinsics, and BOP's metres per depth unit."""
        with reading("camera file", self._path):
            entry, size, distortion = self._entry(image_name), None, ()
            for prefix in ("", "image_"):
                if prefix + "width" in entry:
                    size = int(entry[prefix + "height"]), int(entry[prefix + "width"])
            if "camera_matrix" in entry:
                values = entry["camera_matrix"]["data"]
                distortion = entry.get("distortion_coefficients", {}).get("data", ())
            elif "cam_K" in entry:
                values = entry["cam_K"]
            elif "fx" in entry:
                values = [entry["fx"], 0, entry["cx"], 0, entry["fy"], entry["cy"], 0, 0, 1]
            else:
                raise ValueError("it has none of cam_K, camera_matrix and fx")
            scale = float(entry["depth_scale"]) / 1000 if "depth_scale" in entry else None
            return Intrinsics.of(values, size, entry.get("distortion_model", ""), distortion), scale

    def pose(self, image_name: str) -> np.ndarray | None:
        """`T_world_camera`, where the image's own entry has BOP's `cam_R_w2c` and `cam_t_w2c`."""
        entry = self._entries.get(int(image_name), {}) if image_name.isdecimal() else {}
        if "cam_R_w2c" not in entry:
            return None
        with reading("camera file", self._path):
            rotation = Rotation.from_matrix(np.reshape(entry["cam_R_w2c"], (3, 3))).as_matrix()
            return invert(make_pose(rotation, np.ravel(entry["cam_t_w2c"]) / 1000))

    def _entry(self, image_name: str) -> dict[str, Any]:
        entries = self._entries
        if image_name.isdecimal() and int(image_name) in entries:
            return dict(entries[int(image_name)])
        if len({(str(one.get("cam_K")), one.get("depth_scale")) for one in entries.values()}) != 1:
            raise ValueError(f"its cameras differ, and none is listed for the image '{image_name}'")
        return dict(next(iter(entries.values())))
