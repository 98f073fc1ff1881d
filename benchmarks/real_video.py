"""Tracking on a real video with reference poses: from a mask, from nothing, and across blanks.

python benchmarks/real_video.py VIDEO OBJECT [--blank-every N]

VIDEO holds rgb/, depth/, camera.json, mask_000000.png and reference_poses.json.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tracking import ours, scored

from se3flow_ros.adapters.folder import ImageFolder
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.files import read_mask
from se3flow_ros.sensing.sam2 import Sam2

BLANK = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("object", type=Path)
    parser.add_argument("--blank-every", type=int, default=10, help="frames between two trials")
    args = parser.parse_args()
    frames = [shot.frame for shot in ImageFolder(args.video)]
    references = [
        make_pose(np.reshape(entry["cam_R_m2c"], (3, 3)), np.divide(entry["cam_t_m2c"], 1000))
        for entry in json.loads((args.video / "reference_poses.json").read_text()).values()
    ]
    estimator = Estimator(args.object, Dinov2(torch.device("cpu")))
    model, sam2 = estimator.model, Sam2(estimator.model.device)
    shape = Shape(np.zeros((1, 3)), np.array(model.centre), model.diameter, Symmetry())
    mask = read_mask(args.video / "mask_000000.png")

    def run(frames, first):
        rows = scored(ours(estimator, frames, first, sam2), references, shape)
        near, flips = (
            (rows[:, 0] < 15) & (rows[:, 1] < 0.02),
            np.isfinite(rows[:, 0]) & (rows[:, 0] > 90),
        )
        return rows, near, int(flips.sum())

    for name, first in (("From the first mask", mask), ("With no mask", None)):
        rows, near, flips = run(frames, first)
        print(
            f"{name}: {near.sum()} of {len(rows)} within 15° 2 cm, {flips} flipped; median "
            f"{np.median(rows[:, 0]):.1f}° {np.median(rows[:, 1]) * 1000:.1f} mm, worst "
            f"{rows[:, 0].max():.1f}°; mean {rows[:, 3].mean() * 1000:.0f} ms"
        )
    blank = replace(frames[0], colour=0 * frames[0].colour, depth=0 * frames[0].depth)
    for start in range(1, len(frames) - BLANK - 5, args.blank_every):
        end = start + BLANK
        rows, near, flips = run([*frames[:start], *[blank] * BLANK, *frames[end:]], mask)
        print(
            f"Blank from {start}: {np.isfinite(rows[start:end, 0]).sum()} poses in it; right again "
            f"after {np.r_[near[end:], True].argmax()}; then {near[end:].sum()} of "
            f"{len(rows) - end}; {flips} flipped",
            flush=True,
        )


if __name__ == "__main__":
    main()
