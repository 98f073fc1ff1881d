"""The trained flows on real YCB-Video frames, from the given masks and from SAM2 boxes.

python benchmarks/real_flow.py YCBV DRILL MUG     (prepared and trained objects 15 and 14)
"""

import sys
from pathlib import Path

import numpy as np
import torch

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2

dataset, device = Dataset(Path(sys.argv[1])), torch.device("cpu")
dino, sam2 = Dinov2(device), Sam2(device)
for number, folder, selection in (
    (15, sys.argv[2], "cluster"),
    (14, sys.argv[3], "belief"),
    (14, sys.argv[3], "none"),
):
    estimator = Estimator(folder, dino, EstimateConfig(sampler="flow", selection=selection))
    shape = Shape(np.zeros((1, 3)), np.array(estimator.model.centre), 1.0, Symmetry())
    for image in dataset.images():
        for one in (one for one in image.instances if one.number == number):
            frame, given = image.frame(), image.mask(one)
            rows, columns = np.nonzero(given)
            box = Prompt((columns.min(), rows.min(), columns.max(), rows.max()))
            for source, mask in (
                ("mask", given),
                ("box", MaskTracker(sam2, box).update(frame.colour)),
            ):
                belief = estimator.estimate(frame, mask)
                [angle], [distance] = shape.errors(belief.pose[None], one.truth)
                turns = one.truth[:3, :3].T @ belief.samples(50)[:, :3, :3]
                yaws = np.degrees(np.arctan2(turns[:, 1, 0], turns[:, 0, 0]))
                upright = np.mean(turns[:, 2, 2] > np.cos(np.radians(10)))
                nearest = np.degrees(shape.errors(belief.samples(50), one.truth)[0].min())
                print(
                    f"object {number} {selection}, image {image.number}, {source}: "
                    f"{np.degrees(angle):.1f}° {distance * 1000:.0f} mm; axis within 10°: "
                    f"{upright:.0%}; yaws span {np.ptp(yaws):.0f}°; nearest {nearest:.1f}°"
                )
