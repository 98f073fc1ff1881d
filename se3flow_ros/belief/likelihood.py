"""How well poses explain a view: surface, free space, mask, support plane and colour."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.appearance import colour_misfit
from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.residuals import look_along, match
from se3flow_ros.belief.resting import resting
from se3flow_ros.geometry.alignment import gather
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject

TERMS = ("surface", "stray", "free", "mask", "support", "brightness", "hue", "exposure")
WEIGHTS = (141.5, 189.7, 1476.1, 14.6, 160.4, 57.7, 33.5, 1.1)
"""Nats for a unit of each term in a full view, from `benchmarks/fit_likelihood.py`. Errors are
correlated, so these are far below the number of pixels."""
HALF_VIEW = 48.5
"""The independent measurements at which a view is worth half of a full one."""
COLOUR_FLOORS = (0.12**2, 0.05**2)
"""Variances of brightness and hue that shadows and highlights leave even in the right pose."""


@dataclass(frozen=True)
class Fit:
    """K poses against one view."""

    terms: Tensor
    """(K, len(TERMS)); each is 0 at best. See docs/belief.md."""
    worth: float
    """Of the view, up to 1."""
    log_prior: Tensor

    @property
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
    found = match(model, poses, seen.points[:256])
    scatter = 1.5 * float(model.distances(found.offsets, found.normals).median(1).values.min())
    least = (0.004 * model.diameter) ** 2 + (0.0007 * float(seen.points[0, 2])) ** 2
    return min(float((scatter**2 + least) ** 0.5), most_noise(model))


def most_noise(model: PreparedObject) -> float:
    """Metres beyond which a misfit is no longer put down to the sensor."""
    return 0.003 + 0.02 * model.diameter


def measure_fit(
    model: PreparedObject, poses: Poses, seen: Evidence, noise: float, count: int
) -> Fit:
    """Test `count` observed points and twice as many of the object's. `noise` is in metres."""
    found, trust = match(model, poses, seen.points[:count]), seen.trust[:count]
    squared = (model.distances(found.offsets, found.normals) / noise).square()
    # Close misses are Gaussian. Beyond them a point belongs to something else, however far it is.
    near, stray = squared / (squared + 4), (squared.sqrt() / 2 - 1.25).clamp(0, 1)
    shares = trust / trust.sum()

    lines = look_along(model, poses, seen, 2 * count)
    facing = F.normalize(poses.inverse().p, dim=-1) @ model.normals[: 2 * count].T
    # Each point's share of the observed area, were it seen.
    areas = facing * (model.area / (facing.shape[1] * seen.area))
    off_mask = (lines.outside / seen.edge - 0.5).clamp(0, 1)
    # Within the mask the same conflict counts as a stray point already, and shiny lids cause it.
    certain = torch.where(lines.outside > 0, off_mask, 0.15)
    empty = (lines.gap / (3 * noise) - 1).clamp(0, 1)
    free = (empty * certain * (areas.abs() / 2)).sum(1)
    unmasked = ((lines.gap > -2 * noise) * (1 - empty) * off_mask * areas.clamp(min=0)).sum(1)

    sunk = log_prior = torch.zeros_like(free)
    if seen.support is not None:
        heights = torch.tensordot(seen.support[:3], lines.points, 1) + seen.support[3]
        sunk = (-heights / (3 * noise) - 1).clamp(0, 1).mean(1)
        log_prior = resting(model, poses, seen.support).log_prior

    colours = free.new_zeros(3, len(poses))
    if model.has_colour:
        painted = gather(model.tones, found.index)
        colours = colour_terms(seen, painted, found.normals)
    return Fit(
        torch.stack([near @ shares, stray @ shares, free, unmasked, sunk, *colours], 1),
        worth(seen),
        log_prior,
    )


def colour_terms(seen: Evidence, painted: Tensor, normals: Tensor) -> Tensor:
    """(3, K) brightness, hue and exposure, for tones (3, K, N) at the first N observed points."""
    count = painted.shape[2]
    colours = colour_misfit(seen.tones[:, :count], painted, normals, seen.trust[:count] ** 2)
    # With the variance unknown, the log likelihood goes with its logarithm. A large one comes
    # from a few big patches, such as a sticker, and so holds less evidence: a second logarithm.
    colours[:2] = (colours[:2] / colours.new_tensor(COLOUR_FLOORS)[:, None]).log1p().log1p()
    return colours
