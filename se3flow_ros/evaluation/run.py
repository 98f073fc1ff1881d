"""Estimating every instance of a BOP data set, in a way that survives a kill."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from tqdm import tqdm

from se3flow_ros.adapters.bop import HEADER, Dataset, Detections, Image, Instance, result_rows
from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.evaluation.metrics import Shape, score
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.frame import Frame

JOURNAL = "journal.jsonl"
SCORED_POINTS = 1000
SPARE_DETECTIONS = 2
"""Tried beyond the number of instances, since a detector's first choice is often wrong."""

Record = dict[str, Any]


class Evaluation:
    """The true poses are used for scoring alone: estimators see a frame and a mask."""

    def __init__(
        self,
        dataset: Dataset,
        estimators: dict[int, Estimator],
        detections: Detections | None,
        seed: int,
    ) -> None:
        self.estimators, self._detections, self._seed = estimators, detections, seed
        self.shapes = {}
        for number, estimator in estimators.items():
            model, centre = estimator.model, np.array(estimator.model.centre)
            symmetry = dataset.symmetry(number) or model.symmetry.moved(centre)
            points = model.points[:SCORED_POINTS].cpu().numpy() + centre
            self.shapes[number] = Shape(points, centre, model.diameter, symmetry)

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
        self, image: Image, frame: Frame
    ) -> tuple[dict[int, Belief | str], list[tuple[int, Belief]], float]:
        """Each instance's belief or the reason for none, all beliefs by object, and the seconds."""
        outcomes: dict[int, Belief | str] = {}
        beliefs, seconds = [], 0.0
        for number in dict.fromkeys(instance.number for instance in image.instances):
            instances = [instance for instance in image.instances if instance.number == number]
            if self._detections is None:
                masks = [image.mask(instance) for instance in instances]
            else:
                masks = self._detections.masks(image, number, len(instances) + SPARE_DETECTIONS)
            start = time.perf_counter()
            results = [self._estimate(number, frame, mask) for mask in masks]
            seconds += time.perf_counter() - start
            if self._detections is not None:
                results = self._assign(instances, results)
            outcomes |= {one.index: result for one, result in zip(instances, results, strict=True)}
            beliefs += [(number, result) for result in results if isinstance(result, Belief)]
        return outcomes, beliefs, seconds

    def _estimate(self, number: int, frame: Frame, mask: np.ndarray) -> Belief | str:
        try:
            return self.estimators[number].estimate(frame, mask, self._seed)
        except NotFound as error:
            return str(error)

    def _assign(self, instances: list[Instance], results: list[Belief | str]) -> list[Belief | str]:
        """The first detections that show the object, each scored against the nearest instance."""
        shape, kept = self.shapes[instances[0].number], list[Belief]()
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
            outcome, shape = outcomes[instance.index], self.shapes[instance.number]
            entry: Record = {"index": instance.index, "object": instance.number, "score": {}}
            if isinstance(outcome, Belief):
                entry["score"] = score(outcome, instance.truth, shape, frame)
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
