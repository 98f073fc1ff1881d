"""Training an object's pose flow, from the first view to the weights in its folder."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.checkpoint import load_flow, save_flow
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.geometry.clouds import farthest_points
from se3flow_ros.objects.category import Category
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject
from se3flow_ros.training import sources
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool, Examples
from se3flow_ros.training.fitting import fit
from se3flow_ros.training.journal import Journal
from se3flow_ros.training.objective import Score, flow_loss, held_out_score, in_diameters
from se3flow_ros.training.presets import GPU_BATCHES, PRESETS
from se3flow_ros.training.team import Team
from se3flow_ros.training.variation import varied

JOURNALS = "training"


@dataclass(frozen=True)
class TrainConfig:
    """How a pose flow is trained."""

    minutes: float = 10.0
    seed: int = 0
    preset: str = "small"
    colour: bool = True
    attention_mask: bool = True
    rendering_share: float = 0.25
    """Of the time, spent on new views."""
    held_out_views: int = 256

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise Se3FlowError(f"The preset '{self.preset}' is not one of {', '.join(PRESETS)}.")


def train_flow(
    folder: Path,
    subject: PreparedObject | Category,
    dino: Dinov2,
    config: TrainConfig = TrainConfig(),
    images: sources.Supply | None = None,
    team: Team = Team(),
) -> dict[str, Any]:
    """Train a flow into the subject's folder and return its report; only the leader's is filled.

    A run with the same settings that was cut short is resumed. With `images`, every other batch of
    new views comes from them, and the report is on those of them that were held out.
    """
    preset = PRESETS[config.preset]
    if isinstance(subject, Category):
        model, shapes = subject.typical, subject.members
        rendered = sources.of_category(subject, preset.view_size)
    else:
        model, shapes, rendered = subject, [subject], sources.of_object(subject, preset.view_size)
    design = preset.adapted(config.colour, config.attention_mask, model.category)
    earlier = load_flow(folder / FLOW_FILE, model) if (folder / FLOW_FILE).exists() else None
    settings = {"train": asdict(config), "preset": asdict(preset), "mesh": model.fingerprint}
    journal = Journal(folder / JOURNALS, config.preset, settings | {"images": bool(images)})
    start = team.share(journal.last() if team.leads else None)
    flow = new_flow(design, shapes, config.seed)
    # A resumed run and each of a team need views of their own.
    seed = hash((config.seed, team.rank, start.steps if start else 0)) % 2**31
    draws, symmetry = Draws(torch.Generator(model.device).manual_seed(seed)), in_diameters(model)
    pool, supplies = ExamplePool(), itertools.cycle([images, rendered] if images else [rendered])
    # A cloud keeps points to spare, so that each use can draw others.
    spare = replace(design, points=design.points * (1 if design.map_size else 3))
    count = preset.views_per_step * (1 if model.points.is_cpu else GPU_BATCHES)

    def add_views() -> None:
        views = next(supplies).training(count // 2, draws)
        if len(views.truth):
            pool.add(Examples.of(views, dino, spare, model.diameter, draws))

    began, rendering = time.monotonic(), 0.0

    def loss() -> Tensor:
        nonlocal rendering
        while (
            now := time.monotonic()
        ) - began > rendering / config.rendering_share or not pool.added:
            add_views()
            rendering += time.monotonic() - now
        batch = varied(pool[draws.index(len(pool), count)], design, draws)
        return flow_loss(flow, batch, symmetry, preset.paths_per_view, draws)

    steps = fit(flow, loss, config.minutes, preset.learning_rate, journal, start, team)
    if not team.leads:
        return {}
    unseen = images or rendered
    score = partial(
        held_out_score, model=model, source=unseen.held_out, dino=dino, views=config.held_out_views
    )
    own = score(flow)
    report = {
        "preset": config.preset,
        "minutes": config.minutes,
        "seed": config.seed,
        "processes": team.size,
        "steps": steps,
        "resumed_at_step": start.steps if start else 0,
        "rendered_views": pool.added,
        "held_out": asdict(own),
        "held_out_from": unseen.name,
    }
    outcome = _install(folder, flow, model, report, own, score(earlier) if earlier else None)
    journal.log(steps, **{f"held_out/{name}": value for name, value in asdict(own).items()})
    journal.finish()
    return report | outcome | {"logs": str(journal.folder)}


def new_flow(config: FlowConfig, shapes: Sequence[PreparedObject], seed: int) -> PoseFlow:
    """An untrained flow that knows the proportions of its objects."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        flow = PoseFlow(config).to(shapes[0].device)
    if len(flow.size):
        flow.size.copy_(torch.stack([one.size / one.diameter for one in shapes]).mean(0))
    if config.anchors:
        points = torch.cat([one.points[: 4096 // len(shapes) + 64] / one.size for one in shapes])
        spread = farthest_points((points * flow.size)[None], config.anchors)[0]
        flow.ballot.anchors.copy_(points[spread])
    return flow


def _install(
    folder: Path,
    flow: PoseFlow,
    model: PreparedObject,
    report: dict[str, Any],
    score: Score,
    rival: Score | None,
) -> dict[str, Any]:
    """Where the folder has a flow already, the better takes its place and the other lies beside."""
    target = folder / FLOW_FILE
    if rival is None:
        save_flow(target, flow, model, report)
        return {}
    names = (
        f"flow-{time.strftime('%Y%m%d')}-{number}.safetensors" for number in itertools.count(1)
    )
    spare = next(folder / name for name in names if not (folder / name).exists())
    ranks = [(one.within_10deg_5cm, -one.median_rotation_error_deg) for one in (score, rival)]
    if better := ranks[0] > ranks[1]:
        spare.write_bytes(target.read_bytes())
    save_flow(target if better else spare, flow, model, report)
    return {
        "in_use": "new" if better else "earlier",
        "earlier_held_out": asdict(rival),
        "other_flow": str(spare),
    }
