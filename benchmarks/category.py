"""The mug category on the mugs of a BOP folder, and on its other objects, which it should refuse.

python benchmarks/category.py SCENES [--category FOLDER] [--hidden-handles]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from shapes import MUGS, SCANNED

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.adapters.nocs import ABOUT_Y
from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation.metrics import Shape, reliability
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.prepared import MUG_CATEGORY
from se3flow_ros.pipeline.perceive import Estimator

T_MESH_NOCS = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenes", type=Path)
parser.add_argument("--category", default=MUG_CATEGORY)
parser.add_argument("--hidden-handles", action="store_true", help="where the folder does not say")
args = parser.parse_args()
dataset, estimator = Dataset(args.scenes), Estimator(args.category, Dinov2(torch.device("cpu")))
infos = {
    int(path.parent.name): json.loads(path.read_text())
    for path in args.scenes.glob("test/*/scene_gt_info.json")
}
sizes = {
    n: read_mesh(dataset.mesh(n), "mm")[0].extents[[0, 2, 1]]
    for n in MUGS
    if dataset.mesh(n).exists()
}
groups, refused = defaultdict(list), defaultdict(list)
for image in dataset.images():
    frame = image.frame()
    for one in image.instances:
        try:
            belief = estimator.estimate(frame, image.mask(one))
        except NotFound:
            belief = None
        if one.number not in MUGS:
            refused[one.number].append(belief.confidence if belief else 0.0)
            continue
        info, row = infos[image.scene][str(image.number)][one.index], [180, 1, 1, 0, 0]
        if belief:
            hidden, truth = info.get("hidden_handle", args.hidden_handles), one.truth @ T_MESH_NOCS
            free, strict = (
                Shape(np.zeros((1, 3)), np.zeros(3), 1, s) for s in (ABOUT_Y, Symmetry())
            )
            [angle], [distance] = (free if hidden else strict).errors(belief.pose[None], truth)
            size = np.abs(belief.size / sizes[one.number] - 1).max()
            right = strict.is_right(belief.pose[None], truth)[0]
            row = [np.degrees(angle), distance, size, belief.confidence, right]
        groups[f"mug {one.number}"].append(row)
        if one.number > SCANNED:
            groups["scanned"].append(row)
            if info["visib_fract"] > 0.9:
                groups["scanned, over 90% visible"].append(row)
for name, rows in sorted(groups.items()):
    angle, distance, size, confidence, right = np.array(rows, float).T
    within = [int(((angle < limit) & (distance < 0.05)).sum()) for limit in (10, 5)]
    miscalibration = sum(abs(c - r) * n for c, r, n in reliability(confidence, right)) / len(rows)
    print(
        f"{name}: {within[0]} of {len(rows)} within 10° and 5 cm ({within[0] / len(rows):.1%}), "
        f"{within[1]} within 5°, {(confidence == 0).sum()} not found; medians "
        f"{np.median(angle):.1f}°, {1000 * np.median(distance):.0f} mm, worst side "
        f"{np.median(size):.1%}; calibration error {miscalibration:.3f}"
    )
others = np.concatenate(list(refused.values()))
unfound, sure = (others == 0).sum(), (others > 0.5).sum()
print(f"{len(others)} other objects: {unfound} not found, {sure} at a confidence above 0.5")
