"""How well poses explain an observation."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.refinement import match
from se3flow_ros.geometry.camera import project
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.observation import Observation

EVIDENCE = 100.0
"""How many independent measurements a view of the object is worth. Sensor errors are
correlated, so this is far below its pixel count."""
OUTLIER_COST = 3.0
"""Nats for a measurement that a pose contradicts."""
SURFACE_POINTS = 1536


@dataclass(frozen=True)
class Fit:
    """For each pose, as shares of the observed area."""

    unexplained: Tensor
    """Observed points that are off the surface, counted softly."""
    intruding: Tensor
    """Surface that stands where the camera saw empty space."""

    @property
    def log_likelihood(self) -> Tensor:
        """Up to a constant."""
        return -EVIDENCE * OUTLIER_COST * (self.unexplained + self.intruding)


def surface_distances(model: PreparedObject, poses: Poses, points: Tensor) -> Tensor:
    """(K, N) metres from observed points to the surface in each pose."""
    _, offsets, normals = match(model, poses, points)
    # The tangent plane is exact near its own sample, and says nothing far from it.
    return (offsets * normals).sum(-1).abs().maximum(offsets.norm(dim=-1) - 1.5 * model.cell)


def measure_fit(model: PreparedObject, poses: Poses, seen: Observation, noise: float) -> Fit:
    """`noise` is the depth's standard deviation in metres."""
    squared = (surface_distances(model, poses, seen.points) / noise).square()
    unexplained = (squared / (squared + 2 * OUTLIER_COST)).mean(1)

    depth, mask, K = seen.images.depth[0], seen.images.mask[0], seen.images.K[0]
    distance = seen.points[:, 2].median()
    # An outline is only known to within a pixel or two, so each pixel takes the nearest depth
    # around it, and a hole beside the object counts as the object.
    reach = 1 + int(0.012 * model.diameter * K[0, 0] / distance)
    nearest = torch.where(depth > 0, depth, torch.where(mask, 0.0, torch.inf))
    nearest = -F.max_pool2d(-nearest[None], 2 * reach + 1, 1, reach)[0]
    free_until = F.pad(nearest.nan_to_num(posinf=0.0), (1, 1, 1, 1))

    surface = poses.apply(model.points[:SURFACE_POINTS])
    u, v = (project(surface, K) + 1.5).unbind(-1)
    height, width = free_until.shape
    pixel = v.clamp(0, height - 1).long() * width + u.clamp(0, width - 1).long()
    inside = ((free_until.take(pixel) - surface[..., 2]) / (3 * noise) - 1).clamp(0, 1)
    # Front and back both stand in the way, so each covers half of its projected area.
    sight = F.normalize(poses.inverse().p, dim=-1)
    areas = (sight @ model.normals[:SURFACE_POINTS].T).abs() * model.area / (2 * surface.shape[1])
    observed_area = mask.sum() * distance**2 / (K[0, 0] * K[1, 1])
    return Fit(unexplained, (inside * areas).sum(1) / observed_area)
