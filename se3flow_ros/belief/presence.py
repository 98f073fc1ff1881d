"""Whether the best pose explains the view well enough for the object to be there."""

import math

import torch
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.posterior import Candidates
from se3flow_ros.errors import NotFound
from se3flow_ros.objects.prepared import PreparedObject

SHAPE_SIGNS = 8
WITH_COLOUR = (10.1, -18.7, -8.7, -6.0, -11.2, -8.6, 6.5, -0.6, -0.8, -4.1, -3.2)
WITHOUT_COLOUR = (7.0, -22.8, -10.0, -7.3, -11.7, -9.0, 6.5, -0.5)
"""A logistic regression on `signs`, from `benchmarks/fit_likelihood.py`."""
MASK_ODDS = 2.0
"""The log odds, before looking, that a mask shows the object that it is given for."""


def signs(model: PreparedObject, found: Candidates, seen: Evidence) -> Tensor:
    """What speaks for and against the best pose; the first `SHAPE_SIGNS` need no colour."""
    surface, stray, free, mask, support, brightness, hue, exposure = found.fit.terms[
        found.fit.score.argmax()
    ].tolist()
    mesh_error = 0.004 * model.diameter
    expected = mesh_error + 0.002 * float(seen.observation.centre[2]) ** 2
    return torch.tensor([
        1.0,
        surface,
        stray**0.5,
        (free + mask) ** 0.5,
        support**0.5,
        math.log(found.noise / expected),
        math.log((mesh_error + seen.roughness) / expected),
        math.log(seen.area / model.area),
        brightness,
        hue,
        exposure**0.5,
    ])  # fmt: skip


def log_odds(model: PreparedObject, found: Candidates, seen: Evidence) -> float:
    """Of this object against the table or another object, from the view alone."""
    weights = torch.tensor(WITH_COLOUR if model.has_colour else WITHOUT_COLOUR)
    return float(weights @ signs(model, found, seen)[: len(weights)])


def presence(model: PreparedObject, found: Candidates, seen: Evidence) -> float:
    """The probability that the mask shows the object. Raises `NotFound` if the view says no."""
    odds = log_odds(model, found, seen)
    if odds < 0:
        _, stray, free, _, support, *_ = found.fit.terms[found.fit.score.argmax()].tolist()
        raise NotFound(
            "No pose explains the masked region in shape and colour. The best is "
            f"{found.noise * 1000:.1f} mm off on the whole, misses {stray:.0%} of the points, and "
            f"has {free + support:.0%} in empty space or under the table. Check that the mask "
            "shows this object, and the depth scale."
        )
    return 1 / (1 + math.exp(-odds - MASK_ODDS))
