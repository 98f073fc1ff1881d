"""What a pose flow is asked to learn, and how well it has."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.flow.votes import BLUR, Votes
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.networks import low_precision
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import Examples
from se3flow_ros.training.sources import Source

TRANSLATION_WEIGHT = 10.0
"""The paper's. Our translations are in diameters."""
REPULSION = 0.25
"""The reward for a view's paths ending apart. Without it, a few steps of a flow crowd the samples
into the middle of a hidden handle's arc."""


@dataclass(frozen=True)
class Score:
    """Raw samples on views that training never saw, modulo the object's symmetry."""

    views: int
    median_rotation_error_deg: float
    median_position_error_mm: float
    within_10deg_5cm: float
    median_size_error: float
    """Of the worst side, as a share of it; 0 unless the flow is a category's."""


def in_diameters(model: PreparedObject) -> Symmetry:
    """The object's symmetry, in the flow's unit."""
    return replace(model.symmetry, pivot=model.symmetry.pivot / model.diameter)


def flow_loss(
    flow: PoseFlow, examples: Examples, symmetry: Symmetry, paths: int, draws: Draws
) -> Tensor:
    """On random paths. Each leads to the truth's nearest equivalent, so all of them get paths."""
    shape = len(examples.truth), paths
    start, t = path.prior(shape, draws.generator), draws.uniform(0, 1, *shape, 1)
    end = _nearest(examples.truth, start.R, symmetry)
    now = path.between(start, end, t)
    with low_precision(t.device):
        encoding = flow.encode(examples.condition)
        if encoding.votes is None:
            loss = _velocity_loss(flow.velocity(encoding, now, t), path.velocity(start, end, 1.0))
        else:
            anchors = flow.ballot.anchors * examples.size[:, None]
            loss = _end_loss(flow(encoding, now, t), end) + _vote_loss(
                encoding.votes, end[:, 0], anchors
            )
    if flow.config.category:
        loss = loss + (encoding.size / examples.size).log().abs().sum(1).mean()
    return loss


def _velocity_loss(given: tuple[Tensor, Tensor], wanted: tuple[Tensor, Tensor]) -> Tensor:
    turn, move = ((a - b).square().sum(-1).mean() for a, b in zip(given, wanted, strict=True))
    return turn + TRANSLATION_WEIGHT * move


def _end_loss(given: Poses, wanted: Poses) -> Tensor:
    turn = (given.R - wanted.R).flatten(-2).norm(dim=-1).mean()
    apart = (given.R - given.R.roll(1, 1)).flatten(-2).norm(dim=-1).mean()
    return turn - REPULSION * apart + 3 * (given.p - wanted.p).norm(dim=-1).mean()


def _vote_loss(votes: Votes, truth: Poses, anchors: Tensor) -> Tensor:
    with torch.autocast(anchors.device.type, enabled=False):
        gaps = torch.cdist(truth.inverse().apply(votes.positions), anchors)
    wanted = (-0.5 * (gaps / BLUR).square()).softmax(-1)
    surprise = -(wanted * votes.logits.log_softmax(-1)).sum(-1)
    off = (votes.centre - truth.p).norm(dim=-1).mean()
    return (surprise * votes.known).sum() / votes.known.sum() + off


@torch.no_grad()
def held_out_score(
    flow: PoseFlow, model: PreparedObject, source: Source, dino: Dinov2, views: int
) -> Score:
    """Every flow of an object is scored on the same views."""
    angles, distances, sizes = [], [], [model.size.new_zeros(1)] * (not model.category)
    for batch in range(math.ceil(views / 16)):
        draws = Draws(torch.Generator(model.device).manual_seed(2**31 + batch))
        examples = Examples.of(source(16, draws), dino, flow.config, model.diameter, draws)
        encoding = flow.encode(examples.condition)
        samples = sample_poses(flow, encoding, 16, 5, draws.generator)
        if model.category:
            sizes.append((encoding.size / examples.size - 1).abs().amax(1))
        truth = _nearest(examples.truth, samples.R, in_diameters(model))
        angles.append(rotations.log(truth.R.mT @ samples.R).norm(dim=-1).rad2deg())
        distances.append((samples.p - truth.p).norm(dim=-1) * examples.unit[:, None] * 1000)
    angle, distance = torch.cat(angles), torch.cat(distances)
    within = ((angle < 10) & (distance < 50)).float().mean()
    figures = angle.median(), distance.median(), within, torch.cat(sizes).median()
    return Score(len(angle), *map(float, figures))


def _nearest(truth: Poses, towards: Tensor, symmetry: Symmetry) -> Poses:
    """(B, K) the equivalents of `truth` (B,) that are nearest to the matrices (B, K, 3, 3)."""
    shape = towards.shape[:2]
    repeated = truth[torch.arange(shape[0], device=towards.device).repeat_interleave(shape[1])]
    folded = fold(repeated, towards.flatten(0, 1), symmetry)
    return Poses(folded.R.unflatten(0, shape), folded.p.unflatten(0, shape))
