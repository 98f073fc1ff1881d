"""What a pose flow is asked to learn, and how well it has."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Condition, Dinov2
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.networks import low_precision
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import make_examples
from se3flow_ros.training.sources import Source

TRANSLATION_WEIGHT = 10.0
"""The paper's. Our translations are in diameters."""


@dataclass(frozen=True)
class Score:
    """Raw samples on views that training never saw, modulo the object's symmetry."""

    views: int
    median_rotation_error_deg: float
    median_position_error_mm: float
    within_10deg_5cm: float


def in_diameters(model: PreparedObject) -> Symmetry:
    """The object's symmetry, in the flow's unit."""
    return replace(model.symmetry, pivot=model.symmetry.pivot / model.diameter)


def flow_loss(
    flow: PoseFlow, condition: Condition, truth: Poses, symmetry: Symmetry, paths: int, draws: Draws
) -> Tensor:
    """On random paths. Each leads to the truth's nearest equivalent, so all of them get paths."""
    start, t = (
        path.prior((len(truth), paths), draws.generator),
        draws.uniform(0, 1, len(truth), paths, 1),
    )
    end = _nearest(truth, start.R, symmetry)
    now = path.between(start, end, t)
    with low_precision(t.device):
        encoding = flow.encode(condition)
        if flow.config.velocity:
            wanted = path.velocity(start, end, 1.0)
            errors = zip(flow.velocity(encoding, now, t), wanted, strict=True)
            turn, move = ((given - right).square().sum(-1).mean() for given, right in errors)
            return turn + TRANSLATION_WEIGHT * move
        predicted = flow(encoding, now, t)
    turn = (predicted.R - end.R).flatten(-2).norm(dim=-1).mean()
    move = (predicted.p - end.p).norm(dim=-1).mean()
    # Object coordinates have no one right value on a symmetric object: take the nearest.
    guessed = (encoding.positions.mT @ encoding.coordinates.detach())[:, None]
    frame = _nearest(truth, guessed, symmetry)[:, 0]
    coordinates = (encoding.coordinates - frame.inverse().apply(encoding.positions)).norm(dim=-1)
    return turn + 3 * move + 6 * coordinates.mean()


@torch.no_grad()
def held_out_score(
    flow: PoseFlow, model: PreparedObject, source: Source, dino: Dinov2, views: int
) -> Score:
    """Every flow of an object is scored on the same views."""
    angles, distances = [], []
    for batch in range(math.ceil(views / 16)):
        draws = Draws(torch.Generator(model.device).manual_seed(2**31 + batch))
        condition, truth = make_examples(
            source(16, draws), dino, flow.config, model.diameter, draws.generator
        )
        samples = sample_poses(flow, condition, 16, 5, draws.generator)
        truth = _nearest(truth, samples.R, in_diameters(model))
        angles.append(rotations.log(truth.R.mT @ samples.R).norm(dim=-1).rad2deg())
        distances.append((samples.p - truth.p).norm(dim=-1) * model.diameter * 1000)
    angle, distance = torch.cat(angles), torch.cat(distances)
    within = ((angle < 10) & (distance < 50)).float().mean()
    return Score(len(angle), float(angle.median()), float(distance.median()), float(within))


def _nearest(truth: Poses, towards: Tensor, symmetry: Symmetry) -> Poses:
    """(B, K) the equivalents of `truth` (B,) that are nearest to the matrices (B, K, 3, 3)."""
    shape = towards.shape[:2]
    repeated = truth[torch.arange(shape[0], device=towards.device).repeat_interleave(shape[1])]
    folded = fold(repeated, towards.flatten(0, 1), symmetry)
    return Poses(folded.R.unflatten(0, shape), folded.p.unflatten(0, shape))
