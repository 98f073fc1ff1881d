"""Training the grasp flow on generated mugs and generated antipodal grasps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import trange

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping import sampler
from se3flow_ros.grasping.contact import close_hand
from se3flow_ros.grasping.network import SCALE, GraspFlow, GraspFlowConfig, save_grasp_flow
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import OnboardConfig, prepare_surface
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.fitting import fit


@dataclass(frozen=True)
class GraspTrainConfig:
    """How the grasp flow is trained."""

    minutes: float = 12.0
    seed: int = 0
    shapes: int = 96
    held_out_shapes: int = 8
    grasps_per_shape: int = 1024
    shapes_per_step: int = 3
    paths_per_shape: int = 384
    unconditioned_share: float = 0.2
    learning_rate: float = 2e-3


def antipodal_grasps(model: PreparedObject, tries: int, draws: Draws) -> Poses:
    """Pinches across the material, from random directions, that hold even when a little off."""
    first = draws.index(len(model.points), tries)
    closing = model.normals[first]
    approach = F.normalize(torch.linalg.cross(closing, draws.normal(tries, 3)), dim=-1)
    R = torch.stack([torch.linalg.cross(closing, approach), closing, approach], -1)
    grasps = Poses(R, (model.points[first] + model.points[model.across[first]]) / 2)
    for depth in (0.0, 0.004, -0.004):
        nudged = Poses(grasps.R, grasps.p + depth * grasps.R[..., 2])
        if len(grasps):
            grasps = grasps[close_hand(model, nudged).holds]
    return grasps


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


def train_grasp_flow(
    path: Path, device: torch.device, config: GraspTrainConfig = GraspTrainConfig()
) -> dict[str, Any]:
    """Generate shapes and grasps, train, write the weights to `path` and return the report."""
    draws = Draws(torch.Generator(device).manual_seed(config.seed))
    rng = np.random.default_rng(config.seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        flow = GraspFlow(GraspFlowConfig()).to(device)
    points = flow.config.points

    def shape() -> PreparedObject:
        return prepare_surface([Mug.random(rng).mesh()], OnboardConfig(points=8000, cells=8)).to(
            device
        )

    examples = []
    for _ in trange(config.shapes, desc="generating grasps"):
        model = shape()
        grasps = antipodal_grasps(model, 12 * config.grasps_per_shape, draws)
        # Most pinches come down on the rim; without this the handle would hardly be learned.
        alike = (grasps.R[..., 2] @ grasps.R[..., 2].T > 0.85).sum(1)
        grasps = grasps[
            torch.multinomial(alike**-0.5, config.grasps_per_shape, True, generator=draws.generator)
        ]
        examples.append((SCALE * model.points[: points + points // 16], grasps.R, SCALE * grasps.p))
    clouds, Rs, ps = (torch.stack(column) for column in zip(*examples, strict=True))

    def loss() -> Tensor:
        rows = draws.index(len(clouds), config.shapes_per_step)
        cloud = take(
            clouds[rows], draws.uniform(0, 1, *clouds[rows].shape[:2]).argsort()[:, :points]
        )
        chosen = draws.index(config.grasps_per_shape, len(rows), config.paths_per_shape)
        centre = cloud.mean(1, keepdim=True)
        ends = Poses(take(Rs[rows], chosen), take(ps[rows], chosen) - centre)
        return grasp_loss(flow, cloud - centre, ends, config.unconditioned_share, draws)

    steps = fit(flow, loss, config.minutes, config.learning_rate)
    here = Poses.from_numpy(np.eye(4)[None], device)
    holds = []
    for model in (shape() for _ in range(config.held_out_shapes)):
        weight = torch.ones(1, device=device)
        grasps = sampler.sample_grasps(
            flow, model.points, here, weight, 128, 8, 2.0, draws.generator
        )
        holds.append(close_hand(model, grasps).holds)
    report = {
        "minutes": config.minutes,
        "seed": config.seed,
        "steps": steps,
        "held_out": {"grasps": 128 * len(holds), "holding": float(torch.cat(holds).float().mean())},
    }
    save_grasp_flow(path, flow, report)
    return report
