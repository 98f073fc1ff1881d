"""Cheap changes that make a stored example new each time it is used."""

from dataclasses import replace

import torch
from torch.nn import functional as F

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import Examples


def varied(examples: Examples, config: FlowConfig, draws: Draws) -> Examples:
    """Rolled, shifted, scaled and tinted. Clouds are sampled anew."""
    seen, count = examples.condition, len(examples.unit)
    if config.map_size:
        # A map's long axis is level, so only a half turn is left open.
        turned = torch.arange(count, device=examples.unit.device) % 2
        roll = torch.pi * turned
        rows = torch.arange(seen.points.shape[1], device=turned.device)
        rows = torch.where(turned[:, None] > 0, rows.flip(0), rows)
        seen = replace(seen, coverage=take(seen.coverage, rows))
    else:
        roll = draws.uniform(-torch.pi, torch.pi, count)
        rows = draws.index(seen.points.shape[1], count, config.points)
    move = Poses(rotations.exp(F.pad(roll[:, None], (2, 0))), 0.01 * draws.normal(count, 3))
    scale = draws.uniform(0.97, 1.03, count, 1)
    mixing = torch.eye(3, device=scale.device) + 0.08 * draws.normal(count, 3, 3)
    colours = take(seen.colours, rows) @ mixing + 0.05 * draws.normal(count, 1, 1)
    seen = replace(
        seen,
        points=Poses(move.R * scale[..., None], move.p).apply(take(seen.points, rows)),
        colours=colours.clamp(0, 1),
        patch_positions=move.apply(seen.patch_positions),
    )
    truth = move @ Poses(examples.truth.R, examples.truth.p * scale)
    return Examples(seen, truth, examples.size * scale, examples.unit)
