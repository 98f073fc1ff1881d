"""BOP data sets as downloaded: their scenes, targets, detections and result files."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.adapters.annotated import Image, Instance
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.sensing.files import read_images, read_mask
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.storage import reading

HEADER = "scene_id,im_id,obj_id,score,R,t,time"
TARGETS = "test_targets_bop19.json"


@dataclass(frozen=True)
class BopImage:
    """An `Image`."""

    folder: Path
    scene: int
    number: int
    camera: dict[str, Any]
    instances: tuple[Instance, ...]

    def frame(self) -> Frame:
        """Read the colour and depth images."""
        with reading("camera file", self.folder / "scene_camera.json"):
            intrinsics = Intrinsics.of(self.camera["cam_K"], None, "", ())
        scale = self.camera.get("depth_scale", 1.0) / 1000
        return read_images(self._file("rgb", "gray"), self._file("depth"), intrinsics, scale)

    def mask(self, instance: Instance) -> np.ndarray:
        """The instance's true visible mask."""
        return read_mask(self.folder / "mask_visib" / f"{self.number:06d}_{instance.index:06d}.png")

    def _file(self, *kinds: str) -> Path:
        stems = [self.folder / kind / f"{self.number:06d}" for kind in kinds]
        names = (stem.with_suffix(suffix) for stem in stems for suffix in (".png", ".jpg", ".tif"))
        return next(filter(Path.exists, names), stems[0].with_suffix(".png"))


class Dataset:
    """A folder with `models/` and a split of scenes, `test` unless another is named."""

    def __init__(self, root: Path, split: str | None = None) -> None:
        self.root = root
        self.models = next(
            filter(Path.is_dir, (root / "models", root / "models_cad")), root / "models"
        )
        if not self.models.is_dir():
            raise Se3FlowError(f"{root} is not a BOP data set: it has no models folder.")
        splits = sorted({path.parts[-3] for path in root.glob("*/*/scene_gt.json")})
        tests = [name for name in splits if name.startswith("test")]
        choices = [split] if split else ["test"] if "test" in tests else tests or splits
        if len(choices) != 1 or choices[0] not in splits:
            raise Se3FlowError(
                f"Choose one of the splits of {root} with --split: {', '.join(splits)}."
                if splits
                else f"{root} has no SPLIT/SCENE/scene_gt.json. Unpack the test images into it."
            )
        self.split = choices[0]
        info = self.models / "models_info.json"
        self._info = _load("models' file", info) if info.exists() else {}

    def mesh(self, number: int) -> Path:
        """The object's model, in millimetres."""
        return self.models / f"obj_{number:06d}.ply"

    def symmetry(self, number: int) -> Symmetry | None:
        """What the data set declares of the object, in metres; None if it has no such file."""
        if (facts := self._info.get(str(number))) is None:
            return None
        moves = np.reshape([np.eye(4).flatten(), *facts.get("symmetries_discrete", [])], (-1, 4, 4))
        turns, spins = moves[:, :3, :3], facts.get("symmetries_continuous", [])
        # The pivot is the point nearest to the origin that no symmetry moves.
        rows, sides = [*(np.eye(3) - turns)], [*moves[:, :3, 3]]
        axes = [np.divide(spin["axis"], np.linalg.norm(spin["axis"])) for spin in spins]
        for axis, spin in zip(axes, spins, strict=True):
            rows.append(np.eye(3) - np.outer(axis, axis))
            sides.append(rows[-1] @ spin["offset"])
        pivot = np.linalg.lstsq(np.vstack(rows), np.hstack(sides), rcond=0.05)[0] / 1000
        return Symmetry(turns, np.eye(3) if len(axes) > 1 else np.reshape(axes, (-1, 3)), pivot)

    def images(self, numbers: Collection[int] | None = None) -> list[Image]:
        """See `Annotated`. A targets file, if there is one, picks the instances."""
        targets = self._targets()
        images: list[Image] = []
        for truths in sorted((self.root / self.split).glob("*/scene_gt.json")):
            folder, scene = truths.parent, truths.parent.name
            cameras = _load("camera file", folder / "scene_camera.json")
            infos = folder / "scene_gt_info.json"
            shares = _load("file", infos) if targets is not None and infos.exists() else {}
            with reading("file of true poses", truths):
                for key, entries in _load("file of true poses", truths).items():
                    instances = [_instance(index, entry) for index, entry in enumerate(entries)]
                    if targets is not None:
                        instances = _wanted(
                            instances, targets[int(scene), int(key)], shares.get(key)
                        )
                    instances = [one for one in instances if not numbers or one.number in numbers]
                    if instances:
                        images.append(
                            BopImage(folder, int(scene), int(key), cameras[key], tuple(instances))
                        )
        if not images:
            which = f" of {sorted(numbers)}" if numbers else " to estimate"
            raise Se3FlowError(f"{self.root / self.split} lists no instance{which}.")
        return images

    def _targets(self) -> dict[tuple[int, int], dict[int, int]] | None:
        # BOP's base archive unpacks into a folder of the data set's name.
        path = next(
            filter(Path.exists, (self.root / TARGETS, self.root / self.root.name / TARGETS)), None
        )
        if path is None or not self.split.startswith("test"):
            return None
        counts: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        with reading("targets file", path):
            for target in _load("targets file", path):
                counts[target["scene_id"], target["im_id"]][target["obj_id"]] = target["inst_count"]
        return counts


class Detections:
    """A BOP detection file with masks, as published for Mask R-CNN and CNOS."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._masks: dict[tuple[int, int, int], list[Any]] = defaultdict(list)
        with reading("detection file", path):
            for entry in sorted(_load("detection file", path), key=lambda entry: -entry["score"]):
                key = entry["scene_id"], entry["image_id"], entry["category_id"]
                self._masks[key].append(entry["segmentation"])

    def masks(self, image: Image, number: int, most: int) -> list[np.ndarray]:
        """The object's best-scored masks in this image."""
        from pycocotools import mask as coco

        with reading("detection file", self._path):
            runs = self._masks[image.scene, image.number, number][:most]
            packed = [
                coco.frPyObjects(run, *run["size"]) if isinstance(run["counts"], list) else run
                for run in runs
            ]
            return [coco.decode(run) > 0 for run in packed]


def result_rows(
    scene: int, image: int, number: int, poses: Iterable[np.ndarray], score: float, seconds: float
) -> list[str]:
    """Lines of a BOP result file."""
    return [
        f"{scene},{image},{number},{score:.6f},"
        f"{' '.join(f'{value:.8f}' for value in pose[:3, :3].flat)},"
        f"{' '.join(f'{value * 1000:.4f}' for value in pose[:3, 3])},{seconds:.4f}"
        for pose in poses
    ]


def _load(what: str, path: Path) -> Any:
    with reading(what, path):
        return json.loads(path.read_text(encoding="utf-8-sig"))


def _instance(index: int, entry: dict[str, Any]) -> Instance:
    # LM-O's matrices are slightly too long, which would hide a few degrees of error.
    rotation = Rotation.from_matrix(np.reshape(entry["cam_R_m2c"], (3, 3))).as_matrix()
    pose = make_pose(rotation, np.ravel(entry["cam_t_m2c"]) / 1000)
    return Instance(index, int(entry["obj_id"]), pose)


def _wanted(instances: list[Instance], counts: dict[int, int], infos: Any) -> list[Instance]:
    """As many of each object as the targets ask for, the most visible ones."""
    ranked = sorted(instances, key=lambda one: -infos[one.index]["visib_fract"] if infos else 0)
    kept = [
        one
        for number, count in counts.items()
        for one in [i for i in ranked if i.number == number][:count]
    ]
    return sorted(kept, key=lambda one: one.index)
