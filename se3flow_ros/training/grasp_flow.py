"""Training the grasp flow and its judge on generated shapes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping import sampler
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.grasping.network import SCALE, GraspFlow, GraspFlowConfig, save_grasp_flow
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.fitting import fit
from se3flow_ros.training.trials import Trials, try_shape


@dataclass(frozen=True)
class GraspTrainConfig:
    """How the grasp flow is trained."""

    minutes: float = 12.0
    seed: int = 0
    shapes: int = 208
    held_out_shapes: int = 16
    clean_trials: int = 32
    disturbed_trials: int = 40
    shapes_per_step: int = 4
    paths_per_shape: int = 192
    unconditioned_share: float = 0.2
    learning_rate: float = 2e-3


def grasp_loss(
    flow: GraspFlow, clouds: Tensor, ends: Poses, dropped: float, draws: Draws
) -> Tensor:
    """Squared velocity errors on straight paths to `ends` (B, G); lengths are the network's."""
    shape = ends.p.shape[:2]
    start, t = sampler.prior(shape, draws.generator), draws.uniform(0, 1, *shape, 1).sqrt()
    # The hand is the same after half a turn, so each path goes to the nearer of the two.
    flipped = ends.R * ends.R.new_tensor([-1.0, -1.0, 1.0])
    nearer = ((flipped - ends.R) * start.R).sum((-1, -2), keepdim=True) > 0
    angular = rotations.log(torch.where(nearer, flipped, ends.R) @ start.R.mT)
    linear = ends.p - start.p
    now = Poses(rotations.exp(t * angular) @ start.R, start.p + t * linear)
    latents = flow.encode(clouds)
    split = round(dropped * shape[1])
    loss = clouds.new_zeros(())
    for latent, part in ((torch.zeros_like(latents), slice(split)), (latents, slice(split, None))):
        turn, move = flow(latent, now[:, part], t[:, part, None])
        loss = (
            loss
            + (turn - angular[:, part]).square().sum()
            + 3 * (move - linear[:, part]).square().sum()
        )
    return loss / shape.numel()


def fit_judge(judge: nn.Module, trials: list[Trials]) -> None:
    """Logistic regression on every trial's outcome."""
    inputs, lifted = torch.cat([t.features for t in trials]), torch.cat([t.lifted for t in trials])
    optimiser = torch.optim.AdamW(judge.parameters(), 5e-3, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 1200)
    for _ in range(schedule.T_max):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(judge(inputs)[:, 0], lifted.float()).backward()
        optimiser.step()
        schedule.step()


def train_grasp_flow(
    path: Path, device: torch.device, config: GraspTrainConfig = GraspTrainConfig()
) -> dict[str, Any]:
    """Generate shapes and trials, train, write the weights to `path` and return the report."""
    numbers = trange(config.shapes + config.held_out_shapes, desc="trying grasps", mininterval=5)
    trials = [
        try_shape(n, config.seed, config.clean_trials, config.disturbed_trials) for n in numbers
    ]
    return fit_grasp_flow(path, device, config, trials[: config.shapes], trials[config.shapes :])


def fit_grasp_flow(
    path: Path,
    device: torch.device,
    config: GraspTrainConfig,
    trials: list[Trials],
    held_out: list[Trials],
) -> dict[str, Any]:
    """The part of `train_grasp_flow` after the trials."""
    draws = Draws(torch.Generator(device).manual_seed(config.seed))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        flow = GraspFlow(GraspFlowConfig())
    fit_judge(flow.judge, trials)
    flow.zero_grad()
    flow, points = flow.to(device), flow.config.points
    trials = [one for one in trials if len(one.good)]
    clouds = SCALE * torch.stack([one.model.points[: points + points // 16] for one in trials]).to(
        device
    )
    filled = [one.good[torch.arange(512) % len(one.good)] for one in trials]
    Rs, ps = (torch.stack([getattr(good, part) for good in filled]).to(device) for part in "Rp")

    def loss() -> Tensor:
        rows = draws.index(len(clouds), config.shapes_per_step)
        cloud = take(
            clouds[rows], draws.uniform(0, 1, *clouds[rows].shape[:2]).argsort()[:, :points]
        )
        chosen = draws.index(Rs.shape[1], len(rows), config.paths_per_shape)
        centre, size = cloud.mean(1, keepdim=True), draws.uniform(0.92, 1.08, len(rows), 1, 1)
        ends = Poses(take(Rs[rows], chosen), size * (SCALE * take(ps[rows], chosen) - centre))
        return grasp_loss(flow, size * (cloud - centre), ends, config.unconditioned_share, draws)

    steps = fit(flow, loss, config.minutes, config.learning_rate)
    here, weight, holds = (
        Poses.from_numpy(np.eye(4)[None], device),
        torch.ones(1, device=device),
        [],
    )
    for model in (one.model.to(device) for one in held_out):
        grasps = sampler.sample_grasps(
            flow, model.points, here, weight, 128, 8, 2.0, draws.generator
        )
        holds.append(close_hand(model, grasps).holds)
    lifted = torch.cat([one.lifted for one in held_out]).float()
    chances = (
        flow.judge(torch.cat([one.features for one in held_out]).to(device))[:, 0].sigmoid().cpu()
    )
    report = {
        "minutes": config.minutes,
        "seed": config.seed,
        "steps": steps,
        "trials": sum(len(one.lifted) for one in trials),
        "held_out": {
            "grasps": 128 * len(holds),
            "holding": float(torch.cat(holds).float().mean()),
            "trials": len(lifted),
            "judge_brier": float((chances - lifted).square().mean()),
            "constant_brier": float(lifted.var()),
        },
    }
    save_grasp_flow(path, flow, report)
    return report
