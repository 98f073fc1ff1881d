"""Jitter and confidence of a still object over 1,000 frames.

python benchmarks/still.py SEQUENCES --objects DIR [--harsh]

For sequences rendered with `--kinds still`; frames are drawn at random. `--harsh` adds 3 mm of
patchy depth noise, 15% holes and 4% flicker, new in each frame.
"""

import argparse
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from tracking import ours

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.noise import stereo_depth

FRAMES = 1000


def spoiled(frame, rng):
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    depth = stereo_depth(torch.tensor(frame.depth)[None], 0.003, 5, 0.15, generator)[0].numpy()
    colour = (frame.colour * np.float32(rng.normal(1, 0.04))).clip(0, 255).astype(np.uint8)
    return replace(frame, colour=colour, depth=depth * (frame.depth > 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--objects", type=Path, required=True)
    parser.add_argument("--harsh", action="store_true")
    args = parser.parse_args()
    dino, rng = Dinov2(torch.device("cpu")), np.random.default_rng(0)
    for _, images in groupby(Dataset(args.sequences).images(), lambda image: image.scene):
        images = list(images)
        [instance], frames = images[0].instances, [image.frame() for image in images]
        drawn = (frames[index] for index in rng.integers(len(frames), size=FRAMES))
        stream = (spoiled(frame, rng) if args.harsh else frame for frame in drawn)
        estimator = Estimator(args.objects / f"obj_{instance.number:06d}", dino)
        results = [one for one in ours(estimator, stream, images[0].mask(instance), None) if one[1]]
        poses, confidences = map(np.array, zip(*results, strict=True))
        turns, centres = (
            Rotation.from_matrix(poses[:, :3, :3]),
            poses @ [*estimator.model.centre, 1],
        )
        angles = np.degrees((turns * turns.mean().inv()).magnitude())
        moves = 1000 * np.linalg.norm(centres - centres.mean(0), axis=1)
        print(
            f"Object {instance.number}: {len(poses)} poses; rms {np.mean(angles**2) ** 0.5:.2f}° "
            f"{np.mean(moves**2) ** 0.5:.2f} mm, most {angles.max():.2f}° {moves.max():.2f} mm; "
            f"confidence first {confidences[0]:.3f}, last {confidences[-1]:.3f}, "
            f"most {confidences.max():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
