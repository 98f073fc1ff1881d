"""Estimating every instance of a BOP data set, in a way that survives a kill."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from se3flow_ros.adapters.annotated import Annotated, Image, Instance
from se3flow_ros.adapters.bop import HEADER, Detections, result_rows
from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.evaluation.metrics import Shape, score
from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.frame import Frame

JOURNAL = "journal.jsonl"
SCORED_POINTS = 1000
SPARE_DETECTIONS = 2
"""Tried beyond the number of instances, since a detector's first choice is often wrong."""
START_ANGLE, START_DISTANCE = np.radians(20), 0.05
"""The most by which the paper's tracking starts from the truth."""

Record = dict[str, Any]


class Evaluation:
    """Estimators see a frame and a mask; if `tracking`, also the truth after it is perturbed."""

    def __init__(
        self,
        dataset: Annotated,
        estimators: dict[int, Estimator],
        detections: Detections | None,
        seed: int,
        tracking: bool = False,
    ) -> None:
        self.estimators, self._seed, self._tracking = estimators, seed, tracking
        # A start belongs to one instance, so tracking takes that instance's mask.
        self._detections = None if tracking else detections
        self._symmetries = {number: dataset.symmetry(number) for number in estimators}

    def shape(self, instance: Instance) -> Shape:
        """For a category, the typical shape at the instance's true size."""
        model = self.estimators[instance.number].model
        model = model if instance.size is None else model.sized(instance.size)
        centre, declared = np.array(model.centre), self._symmetries[instance.number]
        symmetry = instance.symmetry or declared or model.symmetry.moved(centre)
        points = model.points[:SCORED_POINTS].cpu().numpy() + centre
        return Shape(points, centre, model.diameter, symmetry)

    def run(
        self, images: list[Image], out: Path, settings: Record, say: Callable[[str], None]
    ) -> list[Record]:
        """A record for each image. Those in the journal of a run with equal `settings` are kept."""
        done = _resume(out, settings)
        if done:
            say(f"Resuming: {len(done)} of {len(images)} images are done.")
        with (out / JOURNAL).open("a") as journal:
            waiting = [image for image in images if (image.scene, image.number) not in done]
            for image in tqdm(
                waiting, initial=len(done), total=len(images), unit="image", mininterval=2
            ):
                record = done[image.scene, image.number] = self._evaluate(image)
                print(json.dumps(record), file=journal, flush=True)
        records = [done[image.scene, image.number] for image in images]
        for name in ("poses", "hypotheses"):
            rows = [HEADER, *(row for record in records for row in record[name])]
            (out / f"{name}.csv").write_text("\n".join(rows) + "\n")
        return records

    def estimate(
        self, image: Image, frame: Frame, only: int | None = None
    ) -> tuple[dict[int, Belief | str], list[tuple[int, Belief]], float]:
        """Each instance's belief or the reason for none, all beliefs by object, and the seconds."""
        outcomes: dict[int, Belief | str] = {}
        beliefs, seconds = [], 0.0
        for number in dict.fromkeys(instance.number for instance in image.instances):
            if only not in (None, number):
                continue
            instances = [instance for instance in image.instances if instance.number == number]
            if self._detections is None:
                masks = [image.mask(instance) for instance in instances]
            else:
                masks = self._detections.masks(image, number, len(instances) + SPARE_DETECTIONS)
            starts: list[np.ndarray | None] = [None] * len(masks)
            if self._tracking:
                starts = [self._perturbed(image, instance) for instance in instances]
            start = time.perf_counter()
            results = [
                self._estimate(number, frame, *case) for case in zip(masks, starts, strict=True)
            ]
            seconds += time.perf_counter() - start
            if self._detections is not None:
                results = self._assign(instances, results)
            outcomes |= {one.index: result for one, result in zip(instances, results, strict=True)}
            beliefs += [(number, result) for result in results if isinstance(result, Belief)]
        return outcomes, beliefs, seconds

    def _perturbed(self, image: Image, instance: Instance) -> np.ndarray:
        rng = np.random.default_rng([self._seed, image.scene, image.number, instance.index])
        turn, move = (
            Rotation.random(random_state=rng).apply([rng.uniform(0, most), 0, 0])
            for most in (START_ANGLE, START_DISTANCE)
        )
        centre = np.array(self.estimators[instance.number].model.centre)
        nudge = make_pose(Rotation.from_rotvec(turn).as_matrix(), move + centre)
        return np.asarray(instance.truth @ nudge @ shift(*-centre))

    def _estimate(
        self, number: int, frame: Frame, mask: np.ndarray, start: np.ndarray | None
    ) -> Belief | str:
        try:
            return self.estimators[number].estimate(frame, mask, self._seed, start)
        except NotFound as error:
            return str(error)

    def _assign(self, instances: list[Instance], results: list[Belief | str]) -> list[Belief | str]:
        """The first detections that show the object, each scored against the nearest instance."""
        shape, kept = self.shape(instances[0]), list[Belief]()
        for belief in (result for result in results if isinstance(result, Belief)):
            if all(
                np.linalg.norm(belief.centre - other.centre) > 0.1 * shape.diameter
                for other in kept
            ):
                kept.append(belief)
        del kept[len(instances) :]
        gaps = [
            [shape.errors(belief.pose[None], one.truth)[1][0] for belief in kept]
            for one in instances
        ]
        pairs = dict(zip(*linear_sum_assignment(np.array(gaps)), strict=True))
        return [
            kept[pairs[i]] if i in pairs else "No detection shows it."
            for i in range(len(instances))
        ]

    def _evaluate(self, image: Image) -> Record:
        frame = image.frame()
        outcomes, beliefs, seconds = self.estimate(image, frame)
        record: Record = {"scene": image.scene, "image": image.number, "seconds": seconds}
        record |= {"poses": [], "hypotheses": [], "instances": []}
        for number, belief in beliefs:
            key = image.scene, image.number, number
            record["poses"] += result_rows(*key, [belief.pose], belief.confidence, seconds)
            samples = belief.samples(50)
            record["hypotheses"] += result_rows(*key, samples, 1 / len(samples), seconds)
        for instance in image.instances:
            outcome, shape = outcomes[instance.index], self.shape(instance)
            entry: Record = {"index": instance.index, "object": instance.number, "score": {}}
            if isinstance(outcome, Belief):
                entry["score"] = score(outcome, instance.truth, shape, frame)
                if instance.size is not None:
                    ratio = np.linalg.norm(outcome.size) / np.linalg.norm(instance.size)
                    entry["score"]["size_error"] = abs(float(ratio) - 1)
            else:
                entry["reason"] = outcome
            record["instances"].append(entry)
        return record


def check_output(out: Path) -> None:
    """Refuse a folder with other people's results in it."""
    names = ("poses.csv", "hypotheses.csv", "report.html", "summary.json")
    if not (out / JOURNAL).exists() and (
        out.is_file() or any((out / name).exists() for name in names)
    ):
        raise Se3FlowError(f"{out} holds other results. Choose a new folder.")


def _resume(out: Path, settings: Record) -> dict[tuple[int, int], Record]:
    path = out / JOURNAL
    text = path.read_bytes() if path.exists() else b""
    # A kill may have cut the last line short.
    whole = text[: text.rfind(b"\n") + 1]
    try:
        records = [json.loads(line) for line in whole.splitlines()]
    except ValueError as error:
        raise Se3FlowError(f"{path} is damaged ({error}). Choose a new folder.") from error
    if not records:
        out.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings) + "\n")
        return {}
    if changed := [name for name, value in settings.items() if records[0].get(name) != value]:
        raise Se3FlowError(
            f"{out} holds a run with other {', '.join(changed)}. Choose a new folder."
        )
    os.truncate(path, len(whole))
    return {(record["scene"], record["image"]): record for record in records[1:]}
