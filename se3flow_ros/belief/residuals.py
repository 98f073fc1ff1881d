"""How far observed points are from an object."""

from torch import Tensor

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import residuals
from se3flow_ros.objects.prepared import PreparedObject


def distances(model: PreparedObject, poses: Poses, points: Tensor) -> Tensor:
    """(K, N) metres from `points` (N, 3) to the surface that faces the camera, in each pose."""
    return residuals.distances(model.packed, poses.R, poses.p, points)
