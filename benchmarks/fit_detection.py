"""Fit the detector's last test, on scenes rendered with --tuning.

python benchmarks/fit_detection.py SCENES OBJECTS [--every N]

Prints the constants of pipeline/detect.py. Run it after fit_likelihood.py, whose odds it builds on.
Each object is also looked for with its colours removed.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from fit_likelihood import fit_presence
from tqdm import tqdm

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.detection.proposals import Proposals
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.sensing.sam2 import Sam2


def detector_of(folder, dino, coloured):
    estimator = Estimator(folder, dino, EstimateConfig(sampler="search"))
    if not coloured:
        grey = torch.full_like(estimator.model.colours, 0.5)
        estimator.model = replace(estimator.model, has_colour=False, colours=grey)
    return Detector(estimator)


@torch.no_grad()
def gather(dataset, objects, every):
    """(with colours, image, object, listed in the image, signs, right) for each tested proposal."""
    dino, sam2, rng = (
        Dinov2(torch.device("cpu")),
        Sam2(torch.device("cpu")),
        np.random.default_rng(0),
    )
    numbers = sorted({one.number for image in dataset.images() for one in image.instances})
    detectors = {
        (n, coloured): detector_of(objects / f"obj_{n:06d}", dino, coloured)
        for n in numbers
        for coloured in (True, False)
    }
    for index, image in enumerate(tqdm(dataset.images()[::every], mininterval=10)):
        frame, listed = image.frame(), {one.number: one for one in image.instances}
        proposals = Proposals(frame, np.zeros(frame.depth.shape, bool), dino, sam2)
        absent = rng.choice([n for n in numbers if n not in listed], 3, replace=False)
        for number in [*list(listed)[:2], *absent.tolist()]:
            coloured = index % 3 > 0
            truth = (
                image.mask(listed[number]) if number in listed else np.zeros_like(proposals.claimed)
            )
            for finding in detectors[number, coloured].trials(proposals, 1, True, 0, []):
                right = (finding.mask & truth).sum() > 0.5 * (finding.mask | truth).sum()
                yield coloured, index, number, number in listed, finding.signs, bool(right)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("objects", type=Path, help="as `se3flow evaluate --objects` fills it")
    parser.add_argument("--every", type=int, default=5, help="take one image in so many")
    args = parser.parse_args()
    rows = list(gather(Dataset(args.scenes), args.objects, args.every))
    for name, coloured in (("WITH_COLOUR", True), ("WITHOUT_COLOUR", False)):
        signs, labels = zip(*(row[4:] for row in rows if row[0] == coloured), strict=True)
        weights = fit_presence(torch.tensor(signs), torch.tensor(labels).double())
        print(f"{sum(labels)} right of {len(labels)}")
        print(name, "=", tuple(round(value, 2) for value in weights.tolist()))


if __name__ == "__main__":
    main()
