"""Whether a flow's raw samples are a distribution: a hidden handle's arc, and a plain box's modes.

python benchmarks/distribution.py SCENES [--mug OBJECT --number N] [--box OBJECT]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from poses import hidden_handles
from render_scenes import HANDLE_PIXELS, cast, caster
from scipy.spatial.transform import Rotation
from shapes import GENERATED, on_handle

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import invert, make_pose, shift, transform
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator

YAWS = np.arange(-180, 180, 2)
BOX = GENERATED + 2


def cases(dataset, number, folder, hypotheses):
    """Each instance with its image, and its raw samples' rotations in the true pose's axes."""
    config = EstimateConfig(hypotheses, sampler="flow", selection="none")
    estimator = Estimator(folder, Dinov2(torch.device("cpu")), config)
    for image in dataset.images({number}):
        for one in image.instances:
            belief = estimator.estimate(image.frame(), image.mask(one))
            yield image, one, one.truth[:3, :3].T @ belief.poses[:, :3, :3]


def feasible(mesh, truth, frame):
    """Which of `YAWS` about the body's axis would show no handle, past the mug and the scene."""
    radius = mesh.extents[1] / 2
    axis, K = shift(*mesh.bounds[0, :2] + radius, 0), frame.intrinsics.K
    middle, half = K @ truth[:3, 3] / truth[2, 3], 0.1 * K[0, 0] / truth[2, 3]
    rows, columns = (
        np.arange(max(0, middle[i] - half), min(middle[i] + half, size), 2).astype(int)
        for i, size in zip((1, 0), frame.depth.shape, strict=True)
    )
    u, v = (part.ravel() for part in np.meshgrid(columns, rows))
    rays, scene = (
        np.column_stack([u, v, u * 0 + 1]) @ np.linalg.inv(K).T,
        caster([mesh], [np.eye(4)]),
    )
    measured, counts = np.where(frame.depth[v, u] > 0, frame.depth[v, u], np.inf), []
    for turn in Rotation.from_euler("z", YAWS[:, None], degrees=True).as_matrix():
        camera = invert(truth @ axis @ make_pose(turn, np.zeros(3)) @ invert(axis))
        depth = cast(scene, camera[:3, 3], rays @ camera[:3, :3].T)["t_hit"]
        shown = depth < measured + 0.01
        counts.append(
            4 * on_handle(mesh, transform(camera, rays[shown] * depth[shown, None])).sum()
        )
    return np.array(counts) < HANDLE_PIXELS


def arcs(dataset, number, folder, hypotheses):
    hidden, rows = hidden_handles(dataset), []
    [mesh] = read_mesh(dataset.mesh(number), "mm")
    for image, one, turns in cases(dataset, number, folder, hypotheses):
        if (image.scene, image.number, one.index) in hidden:
            allowed = YAWS[feasible(mesh, one.truth, image.frame()) | (YAWS == 0)]
            poses = Rotation.from_euler("z", allowed[:, None], degrees=True).as_matrix()
            near = np.einsum("aij,sij->as", poses, turns) > 1 + 2 * np.cos(np.radians(10))
            rows.append([2 * len(allowed), near.any(1).mean(), 1 - near.any(0).mean()])
    arc, covered, outside = np.mean(rows, axis=0)
    print(
        f"{len(rows)} hidden handles, with {arc:.0f}° of feasible yaw on average: "
        f"{covered:.1%} of it is within 10° of a sample; {outside:.1%} of samples are not near it"
    )


def modes(dataset, folder, hypotheses):
    turns, shares = dataset.symmetry(BOX).turns, []
    for _, _, samples in cases(dataset, BOX, folder, hypotheses):
        near = np.einsum("aij,sij->as", turns, samples) > 1 + 2 * np.cos(np.radians(10))
        shares.append(near.mean(1))
    print(
        f"{len(shares)} plain boxes: all {len(turns)} modes have samples in "
        f"{(np.min(shares, axis=1) > 0).sum()}; mean shares {np.mean(shares, axis=0).round(2)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--mug", type=Path)
    parser.add_argument("--number", type=int, default=GENERATED + 1, help="the mug's")
    parser.add_argument("--box", type=Path)
    parser.add_argument("--hypotheses", type=int, default=50)
    args = parser.parse_args()
    if args.mug:
        arcs(Dataset(args.scenes), args.number, args.mug, args.hypotheses)
    if args.box:
        modes(Dataset(args.scenes), args.box, args.hypotheses)
