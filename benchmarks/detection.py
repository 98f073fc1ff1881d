"""Poses with no prompt on a BOP folder, and how often an absent object is reported absent.

python benchmarks/detection.py DATASET --objects DIR [--every N] [--absent N] [--without-sam2]

Each object is looked for on its own, as `se3flow estimate` does.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.detection.proposals import Proposals
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.sam2 import Sam2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--objects", type=Path, required=True, help="all are used as absent ones")
    parser.add_argument("--every", type=int, default=1, help="take one image in so many")
    parser.add_argument("--absent", type=int, default=100, help="objects to try in each image")
    parser.add_argument("--without-sam2", action="store_true")
    args = parser.parse_args()
    dataset, dino, rng = (
        Dataset(args.dataset),
        Dinov2(torch.device("cpu")),
        np.random.default_rng(0),
    )
    sam2 = None if args.without_sam2 else Sam2(dino.device)
    estimators = {int(path.name[4:]): Estimator(path, dino) for path in args.objects.glob("obj_*")}
    detectors = {number: Detector(estimator) for number, estimator in estimators.items()}
    present, absent, seconds = [], [], []
    for image in tqdm(dataset.images()[:: args.every], mininterval=10):
        frame, listed = image.frame(), {one.number: one for one in image.instances}
        proposals = Proposals(frame, np.zeros(frame.depth.shape, bool), dino, sam2)
        others = rng.permutation(sorted(detectors.keys() - listed.keys()))[: args.absent]
        for number in [*listed, *others.tolist()]:
            start, place = time.perf_counter(), f"scene {image.scene} image {image.number}"
            findings = detectors[number].find(proposals)
            if number not in listed:
                absent.append(not findings)
                if findings:
                    print(f"{place}: absent {number} found at {findings[0].chance:.2f}")
                continue
            seconds.append(time.perf_counter() - start)
            angle, distance, confidence = np.inf, np.inf, 0.0
            if findings:
                model, belief = estimators[number].model, detectors[number].belief(findings[0])
                symmetry = dataset.symmetry(number)
                shape = Shape(np.zeros((1, 3)), np.array(model.centre), model.diameter, symmetry)
                [angle], [distance] = shape.errors(belief.pose[None], listed[number].truth)
                confidence = belief.confidence
            present.append((np.degrees(angle), distance, confidence))
            if np.degrees(angle) > 10 or distance > 0.05:
                print(f"{place}: {number} is {np.degrees(angle):.0f}° and {distance:.3f} m off")
    angles, distances, confidences = np.array(present).T
    right = (angles < 10) & (distances < 0.05)
    print(
        f"Of {len(present)} present: {(distances < 0.05).sum()} found, {right.sum()} within 10° "
        f"5 cm, {(right & (angles < 5)).sum()} within 5°, {(confidences[~right] > 0.9).sum()} "
        f"wrong above 0.9; median {np.median(seconds):.2f} s. "
        f"Absent: {sum(absent)} of {len(absent)}."
    )


if __name__ == "__main__":
    main()
