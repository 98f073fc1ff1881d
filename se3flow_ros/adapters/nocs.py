"""NOCS's data sets as downloaded (Wang et al. 2019): REAL275, the real training set and CAMERA."""

import json
import pickle
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import roma
import torch
from scipy.spatial.transform import Rotation

from se3flow_ros.adapters.annotated import Image, Instance
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.storage import reading

CLASSES = dict(enumerate(("bottle", "bowl", "camera", "can", "laptop", "mug"), 1))
ROUND, MUG = (1, 2, 4), 6
ABOUT_Y = Symmetry(axes=np.array([[0.0, 1.0, 0.0]]))
REAL_K = np.array([[591.0125, 0, 322.525], [0, 590.16775, 244.11084], [0, 0, 1]])
CAMERA_K = np.array([[577.5, 0, 319.5], [0, 577.5, 239.5], [0, 0, 1]])
"""The data sets hold no calibration; these are from their authors' code."""
NO_DEPTH = 32001
"""In CAMERA's packed depth images."""
FEWEST_PIXELS = 64
META = "_meta.txt"


def is_nocs(root: Path) -> bool:
    """Whether the folder is a NOCS split, or holds one."""
    return bool(_splits(root))


class NocsDataset:
    """An `Annotated` whose numbers are those of `CLASSES`."""

    def __init__(self, root: Path, split: str | None = None) -> None:
        splits = {folder.name: folder for folder in _splits(root)}
        tests = [name for name in splits if name.endswith("test")]
        choices = [split] if split else tests or list(splits)
        if len(choices) != 1 or choices[0] not in splits:
            raise Se3FlowError(
                f"Choose one of the splits of {root} with --split: {', '.join(splits)}."
                if splits
                else f"{root} is not in NOCS's layout: it has no SCENE/0000{META}."
            )
        self.root, self.split = splits[choices[0]].parent, choices[0]

    def symmetry(self, number: int) -> Symmetry:
        """REAL275's rule. A mug that hides its handle has its own; see `Instance`."""
        return ABOUT_Y if number in ROUND else Symmetry()

    def images(self, numbers: Collection[int] | None = None) -> list[Image]:
        """See `Annotated`. Only the lists of objects are read now."""
        wanted, images = set(numbers or CLASSES), list[Image]()
        for meta in sorted((self.root / self.split).glob(f"*/[0-9]*{META}")):
            if not meta.stat().st_size:
                continue
            with reading("list of objects", meta):
                lines = [line.split() for line in meta.read_text().splitlines() if line.strip()]
                classes = {int(label): int(number) for label, number, *_ in lines}
            image = NocsImage(meta, classes, wanted, synthetic=any(len(one) == 4 for one in lines))
            # CAMERA lacks some files of a tenth of its images.
            if wanted & set(classes.values()) and (image.whole() or not image.synthetic):
                images.append(image)
        if not images:
            names = ", ".join(CLASSES.get(number, str(number)) for number in sorted(wanted))
            raise Se3FlowError(f"{self.root / self.split} lists no {names}.")
        return images


@dataclass(frozen=True)
class NocsImage:
    """An `Image`. An instance's index is its label in the mask image."""

    meta: Path
    classes: dict[int, int]
    """Of each label; 0 for a distractor."""
    wanted: set[int]
    synthetic: bool

    @property
    def scene(self) -> int:
        """See `Image`."""
        return int(re.sub(r"\D", "", self.meta.parent.name) or 0)

    @property
    def number(self) -> int:
        """See `Image`."""
        return int(self.meta.name.removesuffix(META))

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        """With the published poses, or else those that map the object coordinates onto depth."""
        labels, frame = self._read("mask", "RGB")[..., 0], self.frame()
        coordinates = (self._read("coord", "RGB") / 255 - 0.5) * [1, 1, -1]
        shown = [int(label) for label in np.unique(labels) if self.classes.get(label)]
        published, handles = self._published(len(shown))
        instances = []
        for place, label in enumerate(shown):
            rows, columns = np.nonzero((labels == label) & (frame.depth > 0))
            scarce = published is None and len(rows) < FEWEST_PIXELS
            if (number := self.classes[label]) not in self.wanted or scarce:
                continue
            if published is None:
                rays = np.column_stack([columns, rows, np.ones(len(rows))])
                points = rays @ np.linalg.inv(frame.intrinsics.K).T
                move = _similarity(
                    coordinates[rows, columns], points * frame.depth[rows, columns, None]
                )
            else:
                move = published[place]
            # The box is centred and its diagonal is 1, so the coordinates give its proportions.
            sides = np.quantile(np.abs(coordinates[labels == label]), 0.995, axis=0).clip(0.005)
            diagonal = np.cbrt(np.linalg.det(move[:3, :3]))
            pose = make_pose(Rotation.from_matrix(move[:3, :3] / diagonal).as_matrix(), move[:3, 3])
            symmetry = ABOUT_Y if number == MUG and not handles[place] else None
            size = diagonal * sides / np.linalg.norm(sides)
            instances.append(Instance(label, number, pose, size, symmetry))
        return tuple(instances)

    def whole(self) -> bool:
        """Whether all of its files are there."""
        return all(
            self._file(f"{kind}.png").exists() for kind in ("color", "coord", "depth", "mask")
        )

    def frame(self) -> Frame:
        """See `Image`."""
        depth = self._read("depth").astype(np.float32)
        if depth.ndim == 3:
            depth = 256 * depth[..., 1] + depth[..., 0]
            depth[depth == NO_DEPTH] = 0
        K = CAMERA_K if self.synthetic else REAL_K
        return Frame(self._read("color", "RGB"), depth / 1000, Intrinsics.of(K, (480, 640), "", ()))

    def mask(self, instance: Instance) -> np.ndarray:
        """See `Image`."""
        return np.asarray(self._read("mask", "RGB")[..., 0] == instance.index)

    def _file(self, ending: str) -> Path:
        return self.meta.with_name(f"{self.meta.name.removesuffix(META)}_{ending}")

    def _read(self, kind: str, mode: str | None = None) -> np.ndarray:
        with reading(f"{kind} image", path := self._file(f"{kind}.png")):
            image = PIL.Image.open(path)
            return np.array(image.convert(mode) if mode else image)

    def _published(self, count: int) -> tuple[np.ndarray | None, np.ndarray]:
        """(count, 4, 4) scaled poses if there is a file of them, and whether each handle shows."""
        scene, split = self.meta.parent, self.meta.parent.parent
        name = f"results_{split.name}_{scene.name}_{self.meta.name.removesuffix(META)}.pkl"
        places = (split.parent / "gts" / split.name / name, self._file("gt_RTs.json"))
        if (path := next(filter(Path.exists, places), None)) is None:
            return None, np.ones(count)
        with reading("file of true poses", path), path.open("rb") as file:
            pickled = path.suffix == ".pkl"
            facts = (
                _Arrays(file, encoding="latin1").load() if pickled else {"gt_RTs": json.load(file)}
            )
            moves = np.reshape(np.array(facts["gt_RTs"], float), (count, 4, 4))
            return moves, np.reshape(facts.get("handle_visibility", np.ones(count)), count)


class _Arrays(pickle.Unpickler):
    """Reads NumPy's arrays and plain containers, and runs no other code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module.split(".")[0] == "numpy" and name in _ARRAY_PARTS) or (module, name) == (
            "_codecs",
            "encode",
        ):
            return super().find_class(module, name)
        raise ValueError(f"it holds {module}.{name}, which is no array")


_ARRAY_PARTS = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")


def _splits(root: Path) -> list[Path]:
    folders = [root.resolve(), *sorted(filter(Path.is_dir, root.resolve().glob("*")))]
    return [folder for folder in folders if any(folder.glob(f"*/*{META}"))]


def _similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The (4, 4) turn, scale and move between points, most of which correspond."""
    x, y = torch.tensor(source), torch.tensor(target)
    gaps = (y - y.median(0).values).norm(dim=1)
    for _ in range(5):
        kept = gaps <= 2 * gaps.median()
        R, p, scale = roma.rigid_points_registration(x[kept], y[kept], compute_scaling=True)
        gaps = (scale * x @ R.T + p - y).norm(dim=1)
    return make_pose((scale * R).numpy(), p.numpy())
