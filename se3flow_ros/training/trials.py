"""Grasps of generated shapes, each tried in physics. The flow and the judge learn from them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.frames.poses import shift
from se3flow_ros.geometry import alignment
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.grasping.judge import features
from se3flow_ros.grasping.pinches import sample_pinches
from se3flow_ros.objects.generated import KINDS, generate
from se3flow_ros.objects.onboard import OnboardConfig, prepare_surface
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.rests import random_rest
from se3flow_ros.sim.bench import Bench
from se3flow_ros.sim.things import Thing
from se3flow_ros.training.draws import Draws

RESTS = 12


@dataclass(frozen=True)
class Trials:
    """One shape's, in its centred frame."""

    model: PreparedObject
    good: Poses
    """Clean pinches that lifted it."""
    features: Tensor
    lifted: Tensor
    """Of all trials, the disturbed ones too."""


def try_shape(number: int, seed: int, clean: int, disturbed: int) -> Trials:
    """Generate a shape, lay it down in random ways, and try this many grasps on the bench."""
    rng = np.random.default_rng([seed, number])
    draws = Draws(torch.Generator().manual_seed(int(rng.integers(2**31))))
    shape = generate(KINDS[number % len(KINDS)], rng)
    model = prepare_surface([shape.mesh], OnboardConfig(points=6000, cells=4, faces=300))
    bench, pinches = (
        Bench(
            Thing(shape.parts, model.points.double().numpy() + model.centre, np.array(model.centre))
        ),
        sample_pinches(model, 1500, draws.generator),
    )
    if not len(pinches):
        return try_shape(number + 1000 * len(KINDS), seed, clean, disturbed)
    rests = Poses.from_numpy(
        np.array([random_rest(model.rests.numpy(), rng) for _ in range(RESTS)]), model.device
    )
    # Most pinches of a mug come down on its rim; without this its handle would hardly be tried.
    alike = (pinches.R[..., 2] @ pinches.R[..., 2].T > 0.85).sum(1)
    from_above = -(rests.R[:, 2] @ pinches.R[..., 2].T) > -0.2
    pairs = torch.multinomial(
        (from_above * alike**-0.5 + 1e-9).flatten(),
        10 * (clean + disturbed),
        True,
        generator=draws.generator,
    )
    lying, grasps = rests[pairs // len(pinches)], pinches[pairs % len(pinches)]
    shaken = draws.chance(disturbed / (clean + disturbed), len(grasps))
    size = shaken[:, None] * draws.uniform(0.3, 3, len(grasps), 1)
    grasps = alignment.twisted(
        grasps, size * draws.normal(len(grasps), 6) * torch.tensor([0.2] * 3 + [0.007] * 3), 1.0
    )

    tried, outcomes, to_mesh = list[int](), list[bool](), shift(*np.negative(model.centre))
    for index, (thing, grasp) in enumerate(
        zip(lying.numpy(), (lying @ grasps).numpy(), strict=True)
    ):
        if (
            len(tried) < clean + disturbed
            and (outcome := bench.lifts(thing @ to_mesh, grasp)) is not None
        ):
            tried.append(index)
            outcomes.append(outcome)
    lifted = torch.tensor(outcomes, dtype=torch.bool)
    if not lifted.any():
        return try_shape(number + 1000 * len(KINDS), seed, clean, disturbed)
    grasps, contact = grasps[tried], close_hand(model, grasps[tried])
    good = grasps[lifted & contact.holds & (size[tried, 0] < 0.6)]
    return Trials(model, good, features(model, grasps, contact, lying.R[tried, 2]), lifted)
