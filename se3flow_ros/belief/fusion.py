"""One belief from several views of an object that stands still."""

import math
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.posterior import CELL, Posterior
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import separations
from se3flow_ros.objects.prepared import PreparedObject

SAME_VIEW = math.radians(3)
LIKE_VIEW = math.radians(20)
"""Views within about this angle of each other share their errors, and so one vote."""
MOST_VIEWS = 8
LEAST_OVERLAP = 0.003
"""With less agreement than this between a new view and the old ones, the object has moved."""


@dataclass(frozen=True)
class FusionConfig:
    """Errors that no number of views averages out."""

    hand_eye_error: float = 0.003
    """Metres by which the camera's calibrated position may be off."""
    hand_eye_error_deg: float = 0.5
    """The same for its direction."""
    depth_scale_error: float = 0.006
    """The share by which all depths may be off."""

    def __post_init__(self) -> None:
        if not all(0 <= error < math.inf for error in vars(self).values()):
            raise Se3FlowError("The fusion's errors must be finite and not negative.")


@dataclass(frozen=True)
class _View:
    posterior: Posterior
    direction: Tensor
    position_error: float


class Fusion:
    """Multiplies the views' posteriors in the base frame.

    Of one view the latest `repeats` are kept. They share a vote, so they add no evidence.
    """

    def __init__(
        self, model: PreparedObject, config: FusionConfig = FusionConfig(), repeats: int = 1
    ) -> None:
        self._model, self._config, self._repeats = model, config, repeats
        self._views: list[_View] = []
        self._fused: Posterior | None = None

    def add(self, seen: Posterior, camera: Poses, at_rest: bool = True) -> Posterior:
        """The fused posterior, after one in the frame of `camera`.

        A camera in motion has its pose wrong by its latency, so its view stands alone.
        """
        view = self._placed(seen, camera)
        if not at_rest:
            return view.posterior
        same = [old for old in self._views if old.direction @ view.direction > math.cos(SAME_VIEW)]
        stale = same[: max(len(same) + 1 - self._repeats, 0)]
        others = [old for old in self._views if not any(old is one for one in stale)]
        self._views = [*([] if self.contradicts(seen, camera) else others), view]
        if len(self._views) > MOST_VIEWS:
            del self._views[int(_votes(self._views)[:-1].argmin())]
        self._fused = self._fuse(self._views)
        return self._fused

    def contradicts(self, seen: Posterior, camera: Poses) -> bool:
        """Whether the view and those before it cannot both be right."""
        if self._fused is None:
            return False
        density = self._density(self._fused.poses, self._placed(seen, camera))
        return float(self._fused.weights @ density) < LEAST_OVERLAP

    def reframe(self, new_old: Poses) -> None:
        """Move all views into another frame."""
        self._views = [
            _View(view.posterior.moved(new_old), new_old.R @ view.direction, view.position_error)
            for view in self._views
        ]
        self._fused = self._fused and self._fused.moved(new_old)

    def _placed(self, seen: Posterior, camera: Poses) -> _View:
        config, centre = self._config, seen.weights @ seen.poses.p
        turn, distance = math.radians(config.hand_eye_error_deg), float(centre.norm())
        moves = (config.hand_eye_error, turn * distance, config.depth_scale_error * distance)
        errors = centre.new_tensor([turn] * 3 + [math.hypot(*moves)] * 3) / 3**0.5
        posterior = Posterior(
            camera @ seen.poses, seen.weights, seen.local_covariance + errors.square().diag()
        )
        return _View(posterior, F.normalize(camera.R @ centre, dim=0), float(errors[-1]))

    def _density(self, poses: Poses, view: _View) -> Tensor:
        """The view's weight near each of `poses`, allowing for the errors of two views."""
        reach = 2 * view.position_error + CELL * self._model.diameter / 2
        gaps = separations(poses, view.posterior.poses, self._model.symmetry, CELL, reach)
        return torch.exp(-gaps.square() / 2) @ view.posterior.weights

    def _fuse(self, views: list[_View]) -> Posterior:
        """On the poses of the view that pins the result down most finely."""
        votes, options = _votes(views), []
        posteriors = [view.posterior for view in views]
        poses = reduce(Poses.join, [posterior.poses for posterior in posteriors])
        table = torch.stack([self._density(poses, view) for view in views]) + 1e-12
        parts = table.split([len(posterior.poses) for posterior in posteriors], 1)
        for index, (own, densities) in enumerate(zip(posteriors, parts, strict=True)):
            weights = torch.softmax(
                own.weights.log() + votes @ densities.log() - densities[index].log(), 0
            )
            # Of two like views the newer is preferred, so that a small move is followed.
            fineness = float(weights @ densities[index]) * 1.1**index
            options.append((fineness, Posterior(own.poses, weights, own.local_covariance)))
        return max(options, key=lambda option: option[0])[1]


def _votes(views: list[_View]) -> Tensor:
    """Up to 1 each; less for a view that has others like it."""
    directions = torch.stack([view.direction for view in views])
    angles = (directions @ directions.T).clamp(-1, 1).acos()
    return 1 / torch.exp(-(angles / LIKE_VIEW).square()).sum(1)
