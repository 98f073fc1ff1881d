"""Training an object's neural signed distance field."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.belief.field import DistanceField, save_field
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws

STEPS, BATCH = 1200, 2048


def examples(model: PreparedObject, count: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """Points (count, 3), most of them near the surface, and their distances, in diameters."""
    spread = model.diameter * draws.uniform(-6, -1.3, count, 1).exp()
    points = model.points[draws.index(len(model.points), count)] + spread * draws.normal(count, 3)
    # The grid's cell may name the wrong side of a thin wall.
    nearest = model.nearest(points)
    sides = torch.stack([nearest, model.across[nearest]])
    offsets, normals = points - model.points[sides], model.normals[sides]
    along = (offsets * normals).sum(-1)
    lengths = model.distances(offsets.movedim(-1, 0), normals.movedim(-1, 0))
    distances = lengths.amin(0) * torch.where((along < 0).all(0), -1, 1)
    return points / model.diameter, distances / model.diameter


def train_field(folder: Path, model: PreparedObject, seed: int = 0) -> dict[str, Any]:
    """Train a field into the object's folder, in a few seconds, and return its report."""
    draws = Draws(torch.Generator(model.device).manual_seed(seed))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        field = DistanceField().to(model.device)
    optimiser = torch.optim.Adam(field.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        points, distances = examples(model, BATCH, draws)
        optimiser.zero_grad()
        (field(points) - distances).abs().mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        error = field(model.points / model.diameter).abs().mean() * model.diameter
    report = {"surface_error_mm": 1000 * float(error)}
    save_field(folder, field, model, report)
    return report
