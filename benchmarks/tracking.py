"""Tracking on rendered sequences, beside one flow step alone and Open3D's ICP.

python benchmarks/tracking.py SEQUENCES --objects DIR [--flows DIR] [--detect]

Ours gets the first mask, or with --detect nothing, and never a pose of the object or the camera.
The other two get every frame's mask. As in the paper, the flow starts from the true pose, off by up
to 20° and 5 cm. ICP starts from the true pose itself.
"""

import argparse
import json
import time
from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import open3d as o3d
import torch
import trimesh
from baselines import VOXEL, cloud_of, registration
from scipy.spatial.transform import Rotation

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation.metrics import Shape, reliability
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import invert, make_pose
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.track import Tracker
from se3flow_ros.sensing.observation import observe
from se3flow_ros.sensing.sam2 import Sam2
from se3flow_ros.tracking.report import Shot


def ours(estimator, frames, first_mask, sam2):
    tracker = Tracker(sam2)
    tracker.add("it", estimator)
    for index, frame in enumerate(frames):
        shot = Shot(frame, index / 30)
        if index == 0 and first_mask is not None:
            tracker.offer("it", shot, first_mask)
        belief = tracker.update(shot)["it"].belief
        yield (belief.pose, belief.confidence) if belief else (None, 0.0)


def flow_alone(estimator, frames, masks, start, rng):
    model, generator = estimator.model, torch.Generator().manual_seed(0)
    turn, move = trimesh.unitize(rng.normal(size=(2, 3))) * rng.random((2, 1))
    error = make_pose(Rotation.from_rotvec(np.radians(20) * turn).as_matrix(), 0.05 * move)
    pose = model.centred((start @ error)[None])
    for frame, mask in zip(frames, masks, strict=True):
        with suppress(NotFound):
            seen = observe(frame, mask, model.diameter)
            pose = estimator.flow_step(seen, pose, generator)
        yield model.in_mesh_frame(pose)[0], np.nan


def icp(model, frames, masks, pose):
    surface = cloud_of(model.points.numpy() + model.centre, model.normals.numpy().astype(float))
    surface, voxel = surface.select_by_index(range(4096)), VOXEL * model.diameter
    method = registration.TransformationEstimationPointToPlane(registration.HuberLoss(voxel))
    for frame, mask in zip(frames, masks, strict=True):
        rows, columns = np.nonzero(mask & (frame.depth > 0))
        rays = (
            np.column_stack([columns, rows, np.ones(len(rows))])
            @ np.linalg.inv(frame.intrinsics.K).T
        )
        if len(rows) > 30:
            cloud = cloud_of(rays * frame.depth[rows, columns, None]).voxel_down_sample(voxel)
            found = registration.registration_icp(cloud, surface, 4 * voxel, invert(pose), method)
            pose = invert(found.transformation)
        yield pose, np.nan


def scored(steps, truths, shape):
    """(frames, 4): degrees, metres, confidence and seconds. A lost frame is infinitely far off."""
    rows = []
    for truth in truths:
        start = time.perf_counter()
        pose, confidence = next(steps)
        seconds = time.perf_counter() - start
        [angle], [distance] = [[np.inf]] * 2 if pose is None else shape.errors(pose[None], truth)
        rows.append((np.degrees(angle), distance, confidence, seconds))
    return np.array(rows)


def is_right(rows, degrees=10):
    return (rows[:, 0] < degrees) & (rows[:, 1] < 0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--objects", type=Path, required=True)
    parser.add_argument("--flows", type=Path, help="the same objects, trained")
    parser.add_argument("--detect", action="store_true")
    args = parser.parse_args()
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    dataset, dino = Dataset(args.sequences), Dinov2(torch.device("cpu"))
    sam2, results, rng = Sam2(dino.device), defaultdict(list), np.random.default_rng(0)
    for scene, images in groupby(dataset.images(), lambda image: image.scene):
        images = list(images)
        frames, truths = [i.frame() for i in images], [i.instances[0].truth for i in images]
        masks, number = [i.mask(i.instances[0]) for i in images], images[0].instances[0].number
        kind = json.loads((images[0].folder / "scene_gt_info.json").read_text())["0"][0]["kind"]
        estimator = Estimator(args.objects / f"obj_{number:06d}", dino)
        model, first = estimator.model, None if args.detect else masks[0]
        methods = {"ours": ours(estimator, frames, first, sam2)}
        methods["icp"] = icp(model, frames, masks, truths[0])
        if args.flows:
            trained = Estimator(args.flows / f"obj_{number:06d}", dino)
            methods["ours with a flow"] = ours(trained, frames, first, sam2)
            methods["flow alone"] = flow_alone(trained, frames, masks, truths[0], rng)
        shape = Shape(
            np.zeros((1, 3)), np.array(model.centre), model.diameter, dataset.symmetry(number)
        )
        for name, steps in methods.items():
            results[name].append((kind, scored(steps, truths, shape)))
        counts = {name: int(is_right(runs[-1][1]).sum()) for name, runs in results.items()}
        print(f"{scene}: object {number}, {kind}: {counts} of {len(frames)}", flush=True)
    for name, runs in results.items():
        rows, kinds = np.vstack([run for _, run in runs]), dict.fromkeys(kind for kind, _ in runs)
        shares = {
            k: is_right(np.vstack([run for kind, run in runs if kind == k])).mean() for k in kinds
        }
        bins = (
            reliability(rows[:, 2], is_right(rows)) if np.isfinite(rows[0, 2]) else [(np.nan, 0, 1)]
        )
        print(
            f"{name}: of {len(rows)} frames, {is_right(rows).mean():.1%} within 10° 5 cm "
            f"({', '.join(f'{kind} {share:.1%}' for kind, share in shares.items())}), "
            f"{is_right(rows, 5).mean():.1%} within 5°; calibration error "
            f"{sum(abs(c - r) * n for c, r, n in bins) / len(rows):.3f}; "
            f"median {np.median(rows[:, 3]) * 1000:.1f} ms, mean {rows[:, 3].mean() * 1000:.1f} ms"
        )


if __name__ == "__main__":
    main()
