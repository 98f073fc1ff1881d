"""Training an object's pose flow, from the first view to the weights in its folder."""

import itertools
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.checkpoint import load_flow, save_flow
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import ExamplePool
from se3flow_ros.training.fitting import fit
from se3flow_ros.training.journal import Journal
from se3flow_ros.training.objective import Score, flow_loss, held_out_score, in_diameters
from se3flow_ros.training.presets import PRESETS
from se3flow_ros.training.sources import BopViews, Source
from se3flow_ros.training.team import Team
from se3flow_ros.training.views import render_views

JOURNALS = "training"
HELD_OUT_SIZE = 112
"""Pixels along the rendered views on which all presets are scored."""


@dataclass(frozen=True)
class TrainConfig:
    """How a pose flow is trained."""

    minutes: float = 10.0
    seed: int = 0
    preset: str = "small"
    colour: bool = True
    attention_mask: bool = True
    rendering_share: float = 0.3
    """Of the time, spent on new views."""
    held_out_views: int = 256

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise Se3FlowError(f"The preset '{self.preset}' is not one of {', '.join(PRESETS)}.")


def train_flow(
    folder: Path,
    model: PreparedObject,
    dino: Dinov2,
    config: TrainConfig = TrainConfig(),
    images: BopViews | None = None,
    team: Team = Team(),
) -> dict[str, Any]:
    """Train a flow into the object's folder and return its report; only the leader's is filled.

    A run with the same settings that was cut short is resumed. With `images`, every other batch of
    new views comes from them, and the report is on those of them that were held out.
    """
    preset = PRESETS[config.preset].ablated(config.colour, config.attention_mask)
    earlier = load_flow(folder / FLOW_FILE, model) if (folder / FLOW_FILE).exists() else None
    settings = {"train": asdict(config), "preset": asdict(preset), "mesh": model.fingerprint}
    journal = Journal(folder / JOURNALS, config.preset, settings | {"images": bool(images)})
    start = team.share(journal.last() if team.leads else None)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        flow = PoseFlow(preset.flow).to(model.device)
    # A resumed run and each of a team need views of their own.
    seed = hash((config.seed, team.rank, start.steps if start else 0)) % 2**31
    draws, symmetry = Draws(torch.Generator(model.device).manual_seed(seed)), in_diameters(model)
    pool = ExamplePool(dino, preset.flow, model.diameter, draws)
    rendered: Source = partial(render_views, model, preset.view_size)
    sources = itertools.cycle([images.training, rendered] if images else [rendered])
    pool.add(next(sources)(preset.views_per_step, draws))
    began, rendering = time.monotonic(), 0.0

    def loss() -> Tensor:
        nonlocal rendering
        while rendering < config.rendering_share * ((now := time.monotonic()) - began):
            pool.add(next(sources)(preset.views_per_step // 2, draws))
            rendering += time.monotonic() - now
        batch = pool.batch(preset.views_per_step)
        return flow_loss(flow, *batch, symmetry, preset.paths_per_view, draws)

    steps = fit(flow, loss, config.minutes, preset.learning_rate, journal, start, team)
    if not team.leads:
        return {}
    unseen = images.held_out if images else partial(render_views, model, HELD_OUT_SIZE)
    score = partial(
        held_out_score, model=model, source=unseen, dino=dino, views=config.held_out_views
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
    }
    outcome = _install(folder, flow, model, report, own, score(earlier) if earlier else None)
    journal.log(steps, **{f"held_out/{name}": value for name, value in asdict(own).items()})
    journal.finish()
    return report | outcome | {"logs": str(journal.folder)}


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
