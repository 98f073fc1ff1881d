"""The next best view: the one expected to leave the least rotation covariance."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import orbit
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.views.view import View

RESOLUTION = 48
EVIDENCE = 100.0
"""Nats for each share of the outline in which two poses differ. This is well below what the
likelihood gives, so that a view which barely shows a difference is not trusted to."""
MERGE_ANGLE = math.radians(3)


@dataclass(frozen=True)
class ViewConfig:
    """Where the camera may go."""

    standoff: float = 0.28
    """Metres from the camera to the nearest part of the object; the ZED Mini blurs below 0.28."""
    azimuths: int = 12
    """Candidates on each ring of the sphere."""
    elevations_deg: tuple[float, ...] = (25.0, 40.0, 55.0, 70.0)
    """The rings, above the horizontal."""
    least_gain_deg: float = 4.0
    """A view helps if it takes the square of this off the trace."""


@torch.no_grad()
def rank_views(
    model: PreparedObject,
    belief: Belief,
    travel_to: Callable[[np.ndarray], float],
    config: ViewConfig = ViewConfig(),
) -> list[View]:
    """Reachable views, the chosen one first, for a belief in a frame with z up.

    `travel_to` gives the cost of reaching a camera pose, infinite if the arm cannot. Raises
    a `Se3FlowError` when no view can be reached or none helps.
    """
    poses, weights = representatives(model, belief, 50, MERGE_ANGLE)
    trace = float(rotations.covariance(poses.R, weights).trace())
    least_gain = math.radians(config.least_gain_deg) ** 2
    if trace < least_gain:
        raise Se3FlowError("No view helps: the rotation is settled.", Code.NO_VIEW_HELPS)
    distance = max(config.standoff + model.diameter / 2, 1.5 * model.diameter)
    views = []
    for elevation in np.radians(config.elevations_deg):
        for azimuth in np.linspace(0, 2 * np.pi, config.azimuths, endpoint=False):
            pose = orbit(belief.centre, distance, azimuth, elevation)
            if np.isfinite(travel := travel_to(pose)):
                seen = Poses.from_numpy(pose, model.device).inverse() @ poses
                views.append(View(pose, expected_trace(model, seen, weights), travel))
    if not views:
        raise Se3FlowError("The arm reaches no view of the object.", Code.UNREACHABLE)
    lowest = min(view.expected_trace for view in views)
    if trace - lowest < max(least_gain, 0.1 * trace):
        raise Se3FlowError(
            "No view helps: the poses look alike from everywhere.", Code.NO_VIEW_HELPS
        )
    tied = lowest + least_gain / 4
    return sorted(views, key=lambda view: (max(view.expected_trace, tied), view.travel))


def expected_trace(model: PreparedObject, poses: Poses, weights: Tensor) -> float:
    """Take each pose (in the optical frame) as the truth, and reweight the rest by its image."""
    K = framing(poses.p[:, 2].mean(), 1.2 * model.diameter, RESOLUTION)
    depth = render_depth(poses.apply(model.vertices), model.faces, K, RESOLUTION, RESOLUTION)
    # Two images differ where one has surface clearly in front of anything nearby in the other.
    nearest = -F.max_pool2d(-depth, 3, 1, 1).flatten(1) - 0.05 * model.diameter
    depth = depth.flatten(1)
    differing = (depth[:, None] < nearest[None]).sum(-1)
    share = (differing + differing.T) / depth.isfinite().sum(1, keepdim=True).clamp(min=1)
    after = torch.softmax(weights.log() - EVIDENCE * share, 1)
    covariances = rotations.covariance(poses.R.expand(len(poses), -1, -1, -1), after)
    return float(weights @ covariances.diagonal(dim1=1, dim2=2).sum(1))
