"""Whether the best pose explains the view well enough for the object to be there."""

import math

import torch
from torch import Tensor

from se3flow_ros.belief.evidence import POINTS, Evidence
from se3flow_ros.belief.likelihood import measure_fit, most_noise
from se3flow_ros.belief.posterior import Candidates
from se3flow_ros.errors import NotFound
from se3flow_ros.objects.prepared import PreparedObject

SHAPE_SIGNS = 8
WITH_COLOUR = (10.1, -10.2, -12.0, -8.5, -10.9, -3.9, 1.2, -0.8, -1.6, -10.0, -2.6, 0.8, 6.3)
WITHOUT_COLOUR = (9.4, -17.5, -15.9, -8.5, -12.2, -4.2, 1.6, -0.5)
"""A logistic regression on `signs`, from `benchmarks/fit_likelihood.py`."""
MASK_ODDS = 2.0
"""The log odds, before looking, that a mask shows the object that it is given for."""


def signs(model: PreparedObject, found: Candidates, seen: Evidence) -> Tensor:
    """What speaks for and against the best pose; the first `SHAPE_SIGNS` need no colour."""
    best = found.fit.score.argmax()
    surface, stray, free, mask, support, brightness, hue, exposure = found.fit.terms[best].tolist()
    # A busy label leaves more misfit than plain paint does, but far less than its own scramble.
    scrambled = measure_fit(model, found.poses[best[None]], seen, found.noise, POINTS, True)
    *_, chance_brightness, chance_hue, _ = scrambled.terms[0].tolist()
    mesh_error = 0.004 * model.diameter
    expected = mesh_error + 0.002 * float(seen.observation.centre[2]) ** 2
    # Far away anything fits within the sensor's noise, which must not count in its favour.
    expected = min(expected, 0.7 * most_noise(model))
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
        chance_brightness,
        chance_hue,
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
