"""The next best view: the one expected to leave the least rotation covariance."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import orbit
from se3flow_ros.geometry import alignment, rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.views.view import View
from se3flow_ros.views.visibility import POINTS, Visibility

MERGE_ANGLE = math.radians(4)
EVIDENCE = 100.0
"""Nats for each share of the view in which two poses differ. This is well below what the
likelihood gives, so that a view which barely shows a difference is not trusted to."""


@dataclass(frozen=True)
class ViewConfig:
    """Where the camera may go."""

    standoff: float = 0.28
    """Metres from the camera to the nearest part of the object; the ZED Mini blurs below 0.28."""
    azimuths: int = 12
    """Candidates on each ring of the sphere."""
    elevations_deg: tuple[float, ...] = (35.0, 50.0, 65.0, 80.0)
    """The rings, above the horizontal. Lower ones bring the hand near what it has not seen."""
    least_gain_deg: float = 4.0
    """A view helps if it takes the square of this off the trace."""
    travel_cost_deg: float = 1.5
    """A radian of joint motion costs as much as the square of this in the trace."""

    def __post_init__(self) -> None:
        rings = self.elevations_deg
        if not (rings and all(0 < ring < 90 for ring in rings) and 0 < self.standoff < 10):
            raise Se3FlowError("Give elevations between 0° and 90°, and a standoff in metres.")
        if not 1 <= self.azimuths * len(rings) <= 2000:
            raise Se3FlowError("Azimuths times elevations must give 1 to 2000 views.")
        if not (0 <= self.least_gain_deg <= 180 and 0 <= self.travel_cost_deg <= 180):
            raise Se3FlowError("A view's least gain and its travel cost are from 0° to 180°.")


class ViewPlanner:
    """For one object, with beliefs in a frame that has z up.

    A category's typical shape is scaled to each belief's size.
    """

    def __init__(self, model: PreparedObject, config: ViewConfig = ViewConfig()) -> None:
        self._model, self._config = model, config
        self._distance = max(
            config.standoff + float(model.points.norm(dim=1).max()), 1.5 * model.diameter
        )
        if not model.category:
            self._visibility = Visibility(model, self._distance)

    @torch.no_grad()
    def rank(
        self,
        belief: Belief,
        travel_to: Callable[[np.ndarray], float],
        obstacles: np.ndarray = np.zeros((0, 3)),
    ) -> list[View]:
        """Reachable views, the chosen one first. Raises when none can be reached or none helps.

        `travel_to` gives the cost of reaching a camera pose, infinite if the arm cannot.
        `obstacles` (N, 3) are points of whatever else may hide the object.
        """
        model, config = self._model, self._config
        if model.category:
            shape = replace(model.sized(belief.size), category=False)
            return ViewPlanner(shape, config).rank(belief, travel_to, obstacles)
        poses, weights = representatives(model, belief, 50, MERGE_ANGLE)
        # Row i has every pose's nearest equivalent in the tangent space of pose i.
        rows = torch.arange(len(poses) ** 2, device=model.device)
        own, others = poses.R[rows // len(poses)], poses[rows % len(poses)]
        tangents = rotations.log(fold(others, own, model.symmetry).R @ own.mT)
        tangents = tangents.view(len(poses), len(poses), 3)
        trace = float(_traces(weights.expand(len(poses), -1), tangents) @ weights)
        least_gain = math.radians(config.least_gain_deg) ** 2
        if trace < least_gain:
            raise Se3FlowError("No view helps: the rotation is settled.", Code.NO_VIEW_HELPS)

        candidates = [
            orbit(belief.centre, self._distance, azimuth, elevation)
            for elevation in np.radians(config.elevations_deg)
            for azimuth in np.linspace(0, 2 * np.pi, config.azimuths, endpoint=False)
        ]
        reached = [(pose, cost) for pose in candidates if np.isfinite(cost := travel_to(pose))]
        if not reached:
            raise Se3FlowError("The arm reaches no view of the object.", Code.UNREACHABLE)
        cameras = Poses.from_numpy(np.array([pose for pose, _ in reached]), model.device)
        shown = self._visibility.shares(poses, cameras, weights.new_tensor(obstacles))
        # Each pose is taken as the truth in turn, and the others are weighed against its view.
        differing = torch.einsum("vim,ijm->vij", shown, self._differences(poses))
        after = torch.softmax(weights.log() - EVIDENCE * (differing + differing.mT), -1)
        traces = (_traces(after, tangents) @ weights).tolist()
        if trace - min(traces) < max(least_gain, 0.1 * trace):
            raise Se3FlowError(
                "No view helps: the poses look alike from wherever the arm reaches.",
                Code.NO_VIEW_HELPS,
            )
        views = [View(pose, left, cost) for (pose, cost), left in zip(reached, traces, strict=True)]
        price = math.radians(config.travel_cost_deg) ** 2
        return sorted(views, key=lambda view: view.expected_trace + price * view.travel)

    def _differences(self, poses: Poses) -> Tensor:
        """(K, K, POINTS) up to 1 where a point of one pose is off another's surface or colour."""
        model = self._model
        relative = (poses.inverse()[None] @ poses[:, None]).flat()
        local = alignment.planar(relative, model.points[:POINTS])
        index = model.nearest(local.movedim(0, -1))
        points, normals = alignment.gather(model.surface, index).chunk(2)
        shape = (model.distances(local - points, normals) / (0.02 * model.diameter) - 1).clamp(0, 1)
        changes = alignment.gather(model.tones, index) - model.tones[:POINTS].T[:, None]
        # Light changes colours too, so they count for less than shape.
        colour = (changes.square().sum(0).sqrt() / 0.2 - 1).clamp(0, 0.4)
        return shape.maximum(colour).view(len(poses), len(poses), -1)


def _traces(weights: Tensor, tangents: Tensor) -> Tensor:
    """(..., K) traces of the covariance of `tangents` (K, K, 3) under `weights` (..., K, K)."""
    means = (weights[..., None] * tangents).sum(-2)
    return ((weights * tangents.square().sum(-1)).sum(-1) - means.square().sum(-1)).clamp(min=0)
