"""Accuracy, calibration and refusals on a BOP folder.

python benchmarks/poses.py DATASET OUT --objects DIR [--absent] [--found-symmetry]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from absent import trials
from shapes import held_out

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.cli.main import main as se3flow
from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation import metrics
from se3flow_ros.evaluation.run import JOURNAL
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.pipeline.perceive import Estimator


def hidden_handles(dataset):
    """The (scene, image, index) of each mug whose handle the renderer found hidden."""
    return {
        (int(path.parent.name), int(image), index)
        for path in (dataset.root / dataset.split).glob("*/scene_gt_info.json")
        for image, infos in json.loads(path.read_text()).items()
        for index, info in enumerate(infos)
        if info.get("hidden_handle")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--objects", type=Path, required=True)
    parser.add_argument("--absent", action="store_true", help="also try masks of other things")
    parser.add_argument("--found-symmetry", action="store_true", help="tell onboarding of none")
    args = parser.parse_args()
    dataset = Dataset(args.dataset)
    numbers = sorted({one.number for image in dataset.images() for one in image.instances})
    folders = {number: args.objects / f"obj_{number:06d}" for number in numbers}
    for number, folder in folders.items():
        if args.found_symmetry and not folder.exists():
            se3flow(["onboard", str(dataset.mesh(number)), "--units", "mm", "--out", str(folder)])
    se3flow(["evaluate", str(args.dataset), "--out", str(args.out), "--objects", str(args.objects)])

    hidden, groups = hidden_handles(dataset), defaultdict(list)
    records = [json.loads(line) for line in (args.out / JOURNAL).read_text().splitlines()[1:]]
    for record in records:
        for one in record["instances"]:
            groups["all"].append(one["score"])
            if (record["scene"], record["image"], one["index"]) not in hidden:
                groups["no hidden handle"].append(one["score"])
                if held_out(one["object"]):
                    groups["no hidden handle, held-out objects"].append(one["score"])
    for name, scores in groups.items():
        figures = metrics.overall(scores) | {
            "gathered": metrics.column(scores, "gathered", 0.0).mean()
        }
        print(f"{name}:", ", ".join(f"{k} {v:.4g}" for k, v in figures.items() if v is not None))
    print(f"ms an instance: {1000 * sum(r['seconds'] for r in records) / len(groups['all']):.0f}")

    if args.absent:
        dino, refused = Dinov2(torch.device("cpu")), defaultdict(list)
        estimators = {number: Estimator(folder, dino) for number, folder in folders.items()}
        for kind, number, frame, mask in trials(dataset, numbers, 1 + len(records) // 80):
            try:
                estimators[number].estimate(frame, mask)
                refused[kind].append(False)
            except NotFound:
                refused[kind].append(True)
        for kind, outcomes in refused.items():
            print(f"not found for `{kind}`: {np.sum(outcomes)} of {len(outcomes)}")


if __name__ == "__main__":
    main()
