"""A data set with a prepared object for each of its own, on which settings are evaluated."""

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from se3flow_ros.adapters.annotated import Annotated
from se3flow_ros.adapters.bop import Dataset, Detections
from se3flow_ros.adapters.nocs import CLASSES, MUG, NocsDataset, is_nocs
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.evaluation import report
from se3flow_ros.evaluation.run import Evaluation, Record, check_output
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.objects.prepared import FLOW_FILE, MUG_CATEGORY, OBJECT_FILE
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.storage import ASSETS


class Testbed:
    """`objects` holds `obj_000005` and so on for BOP, and categories such as `mug` for NOCS."""

    def __init__(
        self,
        root: Path,
        objects: Path,
        split: str | None = None,
        only: Collection[int] | None = None,
        detections: Path | None = None,
        say: Callable[[str], None] = print,
    ) -> None:
        self._detections_file, self._say = detections, say
        self._detections = detections and Detections(detections)
        self.dataset: Annotated
        if is_nocs(root):
            self.dataset, self.folders = NocsDataset(root, split), self._categories(objects, only)
            self._images = self.dataset.images(self.folders)
        else:
            self.dataset = Dataset(root, split)
            self._images = self.dataset.images(only)
            numbers = sorted({one.number for image in self._images for one in image.instances})
            self.folders = {number: objects / f"obj_{number:06d}" for number in numbers}

    def onboard(self) -> None:
        """Prepare the objects that are missing, from the data set's models."""
        missing = [n for n, folder in self.folders.items() if not (folder / OBJECT_FILE).exists()]
        if missing and isinstance(dataset := self.dataset, Dataset):
            from se3flow_ros.objects.mesh import read_mesh
            from se3flow_ros.objects.onboard import onboard

            for number in tqdm(missing, "onboarding", unit="object"):
                declared = dataset.symmetry(number)
                stated = declared if declared and declared.describe() != "none" else None
                onboard(read_mesh(dataset.mesh(number), "mm"), stated).save(self.folders[number])

    def evaluate(
        self,
        out: Path,
        dino: Dinov2,
        config: EstimateConfig,
        seed: int = 0,
        folders: dict[int, Path] | None = None,
        tracking: bool = False,
        page: bool = True,
    ) -> Record:
        """Write the results into `out` and return their summary. `folders` replace its own."""
        check_output(out)
        folders, dataset, detections = folders or self.folders, self.dataset, self._detections_file
        estimators = {number: Estimator(folder, dino, config) for number, folder in folders.items()}
        files = [folder / name for folder in folders.values() for name in (OBJECT_FILE, FLOW_FILE)]
        options = {"masks": detections.name if detections else "true", "seed": seed}
        settings = {
            "data": str((dataset.root / dataset.split).resolve()),
            "options": options | asdict(config) | ({"start": "perturbed"} if tracking else {}),
            "objects or detections": _digest([*files, detections]),
        }
        evaluation = Evaluation(dataset, estimators, self._detections or None, seed, tracking)
        records = evaluation.run(self._images, out, settings, self._say)
        summary = report.summarise(records)
        (out / "summary.json").write_text(json.dumps(summary, indent=1))
        if page:
            title = f"se3flow on {dataset.root.resolve().name} ({dataset.split})"
            text = report.page(title, settings, evaluation, self._images, records)
            (out / "report.html").write_text(text, "utf-8")
        return summary

    def _categories(self, objects: Path, only: Collection[int] | None) -> dict[int, Path]:
        wanted = {number: name for number, name in CLASSES.items() if not only or number in only}
        folders = {n: objects / name for n, name in wanted.items() if (objects / name).exists()}
        if MUG in wanted:
            folders.setdefault(MUG, ASSETS / MUG_CATEGORY)
        lacking = ", ".join(name for number, name in wanted.items() if number not in folders)
        advice = f"{objects} has no category for {lacking}. `se3flow train --category` makes one."
        if not wanted:
            raise Se3FlowError(f"NOCS's classes have the numbers {CLASSES}.")
        if lacking and only:
            raise Se3FlowError(advice)
        if lacking:
            self._say(f"{advice} Their instances are left out.")
        return folders


def _digest(paths: list[Path | None]) -> str:
    """Of the files' contents, so that a resumed run cannot mix two versions of them."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes() if path and path.exists() else b"none")
    return digest.hexdigest()
