"""Open3D's FPFH + RANSAC + ICP and OpenCV's PPF + ICP, beside ours, on the same instances.

python benchmarks/baselines.py DATASET --objects DIR     (needs the `benchmarks` extra)

Each gets the masked points and nothing else. Times leave out all that is done once per object.
"""

import argparse
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import open3d as o3d
import torch
from poses import hidden_handles
from tqdm import tqdm

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import invert
from se3flow_ros.pipeline.perceive import Estimator

registration = o3d.pipelines.registration
VOXEL = 0.025
"""In diameters."""


def cloud_of(points, normals=None):
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    if normals is not None:
        cloud.normals = o3d.utility.Vector3dVector(normals)
    return cloud


def observed(frame, mask, voxel):
    rows, columns = np.nonzero(mask & (frame.depth > 0))
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    cloud = cloud_of(
        pixels @ np.linalg.inv(frame.intrinsics.K).T * frame.depth[rows, columns, None]
    )
    cloud = cloud.voxel_down_sample(voxel).remove_statistical_outlier(12, 2.0)[0]
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2.5 * voxel, 30))
    cloud.orient_normals_towards_camera_location()
    return cloud


def with_normals(cloud):
    return np.hstack([cloud.points, cloud.normals]).astype(np.float32)


class Baselines:
    def __init__(self, model):
        self.voxel = VOXEL * model.diameter
        dense = cloud_of(model.points.numpy() + model.centre, model.normals.numpy().astype(float))
        self.sparse = dense.voxel_down_sample(self.voxel).normalize_normals()
        self.even = dense.select_by_index(range(4096))
        self.features = self._describe(self.sparse)

    def train(self):
        # A step of 0.07 takes up to 20 s to train and 1 s to match.
        self.detector = cv2.ppf_match_3d.PPF3DDetector(0.1, 0.05)
        self.detector.trainModel(with_normals(self.sparse))

    def fpfh(self, frame, mask):
        cloud, reach = observed(frame, mask, self.voxel), 1.5 * self.voxel
        checks = [
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(reach),
        ]
        found = registration.registration_ransac_based_on_feature_matching(
            cloud, self.sparse, self._describe(cloud), self.features, False, reach,
            checkers=checks, criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
        )  # fmt: skip
        return self._polish(cloud, [found.transformation])

    def ppf(self, frame, mask):
        cloud = observed(frame, mask, self.voxel)
        found = self.detector.match(with_normals(cloud), 0.2, 0.1)
        return self._polish(cloud, [invert(np.array(one.pose)) for one in found[:3]] or [np.eye(4)])

    def _describe(self, cloud):
        return registration.compute_fpfh_feature(
            cloud, o3d.geometry.KDTreeSearchParamHybrid(5 * self.voxel, 100)
        )

    def _polish(self, cloud, starts):
        method = registration.TransformationEstimationPointToPlane()
        ends = [
            registration.registration_icp(cloud, self.even, self.voxel, T, method) for T in starts
        ]
        return invert(max(ends, key=lambda end: end.fitness).transformation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--objects", type=Path, required=True)
    args = parser.parse_args()
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    o3d.utility.random.seed(0)
    dataset, results = Dataset(args.dataset), defaultdict(list)
    hidden, cases = hidden_handles(dataset), defaultdict(list)
    for image in dataset.images():
        for one in image.instances:
            if (image.scene, image.number, one.index) not in hidden:
                cases[one.number].append((image, one))
    for number, instances in tqdm(cases.items(), unit="object", mininterval=10):
        ours = Estimator(args.objects / f"obj_{number:06d}", Dinov2(torch.device("cpu")))
        model, theirs = ours.model, Baselines(ours.model)
        theirs.train()
        shape = Shape(
            np.zeros((1, 3)), np.array(model.centre), model.diameter, dataset.symmetry(number)
        )
        for image, one in instances:
            frame, mask = image.frame(), image.mask(one)
            for name, method in {
                "ours": ours.estimate,
                "fpfh": theirs.fpfh,
                "ppf": theirs.ppf,
            }.items():
                start, pose = time.perf_counter(), np.eye(4)
                with suppress(NotFound, RuntimeError, cv2.error):
                    pose = getattr(answer := method(frame, mask), "pose", answer)
                seconds = time.perf_counter() - start
                [angle], [distance] = shape.errors(pose[None], one.truth)
                results[name].append((np.degrees(angle) if distance < 0.05 else np.inf, seconds))
    for name, rows in results.items():
        angles, seconds = np.array(rows).T
        print(
            f"{name}: of {len(rows)}, {np.mean(angles < 5):.1%} within 5° 5 cm and "
            f"{np.mean(angles < 10):.1%} within 10° 5 cm; median {np.median(seconds) * 1000:.0f} ms"
        )


if __name__ == "__main__":
    main()
