"""Where K poses and a view disagree. Refinement and the likelihood both start from here."""

from dataclasses import dataclass

import torch
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.geometry.alignment import gather, planar
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject


@dataclass(frozen=True)
class Matches:
    """Observed points against the surface. Vectors are (3, K, N), in the object's frame."""

    points: Tensor
    offsets: Tensor
    """From the nearest surface point that faces the camera."""
    normals: Tensor
    index: Tensor


@dataclass(frozen=True)
class Sightlines:
    """The object's points against the depth image. Arrays are (K, M)."""

    points: Tensor
    """(3, K, M) in the optical frame."""
    gap: Tensor
    """Metres by which the camera saw past the point; negative where it is hidden."""
    outside: Tensor
    """Pixels from the mask."""
    steps: Tensor
    """(2, K, M) pixels to where the object could be."""


def match(model: PreparedObject, poses: Poses, points: Tensor) -> Matches:
    """For observed `points` (N, 3)."""
    camera = poses.inverse()
    local = planar(camera, points)
    index = model.nearest_visible(local.movedim(0, -1), camera.p)
    nearest, normals = gather(model.surface, index).chunk(2)
    return Matches(local, local - nearest, normals, index)


def look_along(model: PreparedObject, poses: Poses, seen: Evidence, count: int) -> Sightlines:
    """For the object's first `count` points."""
    points = planar(poses, model.points[:count])
    height, width, _ = seen.pixels.shape
    nearness = 1 / points[2].clamp(min=1e-6)
    u, v = (
        (points[axis] * nearness * seen.K[axis, axis] + (seen.K[axis, 2] + 1.5))
        .clamp(0, size - 1)
        .int()
        for axis, size in enumerate((width, height))
    )
    found = gather(seen.pixels.flatten(0, 1), torch.add(u, v, alpha=width))
    return Sightlines(points, found[0] - points[2], found[1], found[2:])
