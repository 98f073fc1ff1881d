"""Poses moved onto what a view shows."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import refinement
from se3flow_ros.kernels.refinement import Priors
from se3flow_ros.objects.prepared import PreparedObject


def priors(
    lying: float = 0.0, forced: bool = False, steady: float = 0.0, predicted: Poses | None = None
) -> Priors:
    """See `Priors`."""
    turn = predicted.R.contiguous().numpy() if predicted else np.zeros((1, 3, 3), np.float32)
    return Priors(np.float32(lying), forced, np.float32(steady), turn)  # type: ignore[arg-type]


def refine(
    model: PreparedObject,
    poses: Poses,
    seen: Evidence,
    count: int,
    scales: Sequence[float],
    outline: bool = True,
    prior: Priors = priors(),
) -> tuple[Poses, Tensor]:
    """One step on `count` points for each of `scales`, the metres at which a point's say halves.

    Also returns the curvature (K, 6, 6) per point, of the surface and the resting prior. A
    direction that the view does not constrain has none, and poses stay spread along it.
    """
    count, steps = min(count, len(seen.trust), len(model.points)), np.array(scales, np.float32)
    R, p, curvature = refinement.refine(
        model.packed, seen.packed, poses.R, poses.p, count, steps, outline, prior
    )
    return Poses(R, p), curvature
