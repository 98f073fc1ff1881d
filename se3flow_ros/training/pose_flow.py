"""Training an object's pose flow on rendered views."""

import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.flow import path
from se3flow_ros.flow.checkpoint import load_flow, save_flow
from se3flow_ros.flow.condition import Condition, Dinov2
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.networks import low_precision
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, make_examples
from se3flow_ros.training.fitting import fit


@dataclass(frozen=True)
class TrainConfig:
    """How a pose flow is trained."""

    minutes: float = 10.0
    seed: int = 0
    views_per_step: int = 64
    paths_per_view: int = 6
    learning_rate: float = 3e-3
    rendering_share: float = 0.3
    """Of the time, spent on new views."""
    pool: int = 6000
    held_out_views: int = 256


@dataclass(frozen=True)
class Score:
    """Raw samples on rendered views that training never saw. Symmetry is not forgiven."""

    views: int
    median_rotation_error_deg: float
    median_position_error_mm: float
    within_10deg_5cm: float


def flow_loss(
    flow: PoseFlow, condition: Condition, truth: Poses, paths: int, draws: Draws
) -> Tensor:
    """Errors of the predicted ends of random paths, and of the points' object coordinates."""
    end = truth[:, None]
    t = draws.uniform(0, 1, len(truth), paths, 1)
    now = path.between(path.prior((len(truth), paths), draws.generator), end, t)
    with low_precision(t.device):
        encoding = flow.encode(condition)
        predicted = flow(encoding, now, t)
    turn = (predicted.R - end.R).flatten(-2).norm(dim=-1).mean()
    move = (predicted.p - end.p).norm(dim=-1).mean()
    coordinates = (encoding.coordinates - truth.inverse().apply(encoding.positions)).norm(dim=-1)
    return turn + 3 * move + 6 * coordinates.mean()


def held_out_score(flow: PoseFlow, model: PreparedObject, dino: Dinov2, views: int) -> Score:
    """Every flow of an object is scored on the same views."""
    draws = Draws(torch.Generator(model.device).manual_seed(2**40))
    angles, distances = [], []
    for _ in range(math.ceil(views / 16)):
        size, points = flow.config.image_size, flow.config.points
        condition, truth = make_examples(model, dino, size, points, 16, draws)
        samples = sample_poses(flow, condition, 16, 5, draws.generator)
        angles.append(rotations.log(truth.R[:, None].mT @ samples.R).norm(dim=-1).rad2deg())
        distances.append((samples.p - truth.p[:, None]).norm(dim=-1) * model.diameter * 1000)
    angle, distance = torch.cat(angles), torch.cat(distances)
    within = ((angle < 10) & (distance < 50)).float().mean()
    return Score(len(angle), float(angle.median()), float(distance.median()), float(within))


def train_flow(
    folder: Path, model: PreparedObject, dino: Dinov2, config: TrainConfig = TrainConfig()
) -> dict[str, Any]:
    """Train a flow into the object's folder and return its report.

    Where the folder has a flow already, the better of the two takes its place and the other
    is kept beside it.
    """
    target = folder / FLOW_FILE
    earlier = load_flow(target, model) if target.exists() else None
    draws = Draws(torch.Generator(model.device).manual_seed(config.seed))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        flow = PoseFlow(FlowConfig()).to(model.device)
    pool = ExamplePool(model, dino, flow.config, config.pool, draws)
    start, rendering = time.monotonic(), 0.0

    def loss() -> Tensor:
        nonlocal rendering
        while rendering <= config.rendering_share * ((now := time.monotonic()) - start):
            pool.add(32)
            rendering += time.monotonic() - now
        return flow_loss(flow, *pool.batch(config.views_per_step), config.paths_per_view, draws)

    steps = fit(flow, loss, config.minutes, config.learning_rate)
    score = held_out_score(flow, model, dino, config.held_out_views)
    report = {
        "minutes": config.minutes,
        "seed": config.seed,
        "steps": steps,
        "rendered_views": pool.rendered,
        "held_out": asdict(score),
    }
    outcome: dict[str, Any] = {}
    if earlier is not None:
        rival = held_out_score(earlier, model, dino, config.held_out_views)
        spare = folder / f"flow-{time.strftime('%Y%m%d-%H%M%S')}.safetensors"
        if rival.median_rotation_error_deg < score.median_rotation_error_deg:
            target, outcome = spare, {"in_use": "earlier"}
        else:
            spare.write_bytes(target.read_bytes())
            outcome = {"in_use": "new"}
        outcome |= {"earlier_held_out": asdict(rival), "other_flow": str(spare)}
    save_flow(target, flow, model, report)
    return report | outcome
