"""How well poses explain a view: surface, free space, mask, support plane and colour."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.residuals import distances
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels.likelihood import measure
from se3flow_ros.lazy import lazy
from se3flow_ros.objects.prepared import PreparedObject

TERMS = ("surface", "stray", "free", "mask", "support", "brightness", "hue", "exposure")
WEIGHTS = (141.5, 189.7, 1476.1, 14.6, 160.4, 57.7, 33.5, 1.1)
"""Nats for a unit of each term in a full view, from `benchmarks/fit_likelihood.py`. Errors are
correlated, so these are far below the number of pixels."""
HALF_VIEW = 48.5
"""The independent measurements at which a view is worth half of a full one."""
NO_TONES = np.zeros((3, 0), np.float32)


@dataclass(frozen=True)
class Fit:
    """K poses against one view."""

    terms: Tensor
    """(K, len(TERMS)); each is 0 at best. See docs/belief.md."""
    worth: float
    """Of the view, up to 1."""
    log_prior: Tensor

    @lazy
    def score(self) -> Tensor:
        """(K,) the log posterior, up to a constant."""
        return self.log_prior - self.worth * self.terms @ self.terms.new_tensor(WEIGHTS)


def worth(seen: Evidence) -> float:
    """A small or distant view holds fewer independent errors, and says less."""
    return seen.measurements / (seen.measurements + HALF_VIEW)


def steepness(model: PreparedObject, worth: float, noise: float) -> float:
    """Nats for a unit of the surface's curvature per point."""
    return worth * WEIGHTS[0] / 2 * (model.diameter / 2 / noise) ** 2


def estimate_noise(model: PreparedObject, poses: Poses, seen: Evidence) -> float:
    """Metres by which sensor and mesh disagree, from the pose that fits best."""
    gaps = distances(model, poses, seen.points[:256]).numpy()
    scatter = 1.5 * float(np.partition(gaps, middle := (gaps.shape[1] - 1) // 2)[:, middle].min())
    least = (0.004 * model.diameter) ** 2 + (0.0007 * float(seen.points[0, 2])) ** 2
    return min(float((scatter**2 + least) ** 0.5), most_noise(model))


def most_noise(model: PreparedObject) -> float:
    """Metres beyond which a misfit is no longer put down to the sensor."""
    return 0.003 + 0.02 * model.diameter


def measure_fit(
    model: PreparedObject,
    poses: Poses,
    seen: Evidence,
    noise: float,
    count: int,
    scrambled: bool = False,
) -> Fit:
    """Test `count` observed points and twice as many of the object's. `noise` is in metres.

    If `scrambled`, the paint is shuffled among the points.
    """
    tones, count = seen.tones if model.has_colour else NO_TONES, min(count, len(seen.trust))
    terms, log_priors = measure(
        model.packed, seen.packed, tones, poses.R, poses.p, noise, count, scrambled
    )
    return Fit(terms, worth(seen), log_priors)
