"""Camera calibrations, as their tools and their users save them."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Se3FlowError, nearest
from se3flow_ros.frames.poses import invert, make_pose
from se3flow_ros.sensing.frame import Intrinsics
from se3flow_ros.storage import read_text, reading

MATRICES = ("camera_matrix", "cam_K", "K", "k")
LENSES = ("distortion_coefficients", "dist_coeffs", "D", "d")
KEYS = (
    *MATRICES,
    *LENSES,
    *("fx", "fy", "cx", "cy", "width", "height", "image_width", "image_height"),
    *("intrinsic_matrix", "distortion_model", "depth_scale", "cam_R_w2c", "cam_t_w2c"),
)


class _Loader(yaml.SafeLoader):
    """Also takes OpenCV's tagged matrices."""


def _matrix(loader: _Loader, node: Any) -> Any:
    return loader.construct_mapping(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _matrix)


def read_camera(path: Path, image_name: str = "") -> tuple[Intrinsics, float | None]:
    """See `CameraFile.calibration`."""
    return CameraFile(path).calibration(image_name)


class CameraFile:
    """JSON, YAML or a 3x3 matrix. An image's name picks a `scene_camera.json` entry."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading("camera file", path):
            text = re.sub(r"^\s*(#|%YAML).*", "", read_text(path), flags=re.MULTILINE)
            content: Any
            if ":" not in text:
                content = {"cam_K": np.array(re.sub(r"[][,;]", " ", text).split(), float)}
            elif text.lstrip().startswith("{"):
                content = json.loads(text)
            else:
                content = next(yaml.load_all(text, _Loader))
            listed = all(str(key).isdigit() for key in content)
            self._entries: dict[int, Any] = (
                {int(key): content[key] for key in content} if listed else {-1: content}
            )
            for keys in {tuple(map(str, entry)) for entry in self._entries.values()}:
                _check_keys(keys)

    def calibration(self, image_name: str) -> tuple[Intrinsics, float | None]:
        """The intrinsics, and BOP's metres per depth unit."""
        with reading("camera file", self._path):
            entry, size = self._entry(image_name), None
            for prefix in ("", "image_"):
                if prefix + "width" in entry:
                    size = int(entry[prefix + "height"]), int(entry[prefix + "width"])
            values: Any
            if "intrinsic_matrix" in entry and entry["intrinsic_matrix"][2] == 0:
                # Open3D's, column by column.
                values = np.reshape(entry["intrinsic_matrix"], (3, 3)).T
            elif not len(values := _numbers(entry, (*MATRICES, "intrinsic_matrix"))):
                if "fx" not in entry:
                    raise ValueError("it has none of cam_K, camera_matrix, k and fx")
                values = [entry["fx"], 0, entry["cx"], 0, entry["fy"], entry["cy"], 0, 0, 1]
            if np.size(values) != 9:
                raise ValueError(f"its matrix has {np.size(values)} numbers, not 9")
            scale = float(entry["depth_scale"]) / 1000 if "depth_scale" in entry else None
            if not (scale is None or 0 < scale < np.inf):
                raise ValueError("its depth_scale must be above zero")
            lens = entry.get("distortion_model", "")
            return Intrinsics.of(values, size, lens, _numbers(entry, LENSES)), scale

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


def _numbers(entry: dict[str, Any], names: tuple[str, ...]) -> Any:
    values = next((entry[name] for name in names if name in entry), ())
    return np.array(values["data"] if isinstance(values, dict) else values, float).ravel()


def _check_keys(keys: tuple[str, ...]) -> None:
    """Files hold much that is of no use here, but a lens or a scale must not be passed over."""
    for key in set(keys) - set(KEYS):
        meant = nearest(key, [name for name in KEYS if name not in keys], 0.8)
        if not meant and re.search(r"distortion|coeff|^k1$", key, re.IGNORECASE):
            meant = LENSES[0]
        if meant and meant not in keys and not key.startswith(("cam_R", "cam_t")):
            raise Se3FlowError(f"it has the key '{key}'. Is '{meant}' meant?")
