"""EquiGraspFlow (Lim et al., CoRL 2024): a velocity field on grasps that turns with the object."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from se3flow_ros.geometry.clouds import neighbours, take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.judge import make_judge
from se3flow_ros.grasping.vector_neurons import VectorLayer, rectify
from se3flow_ros.networks import from_arrays, to_arrays
from se3flow_ros.storage import ASSETS, Format

FORMAT = Format("grasp flow", 1)
SHIPPED_WEIGHTS = ASSETS / "grasp_flow.safetensors"
SCALE = 8.0
"""The network's lengths are metres times this, measured from the mean of the object's points."""


@dataclass(frozen=True)
class GraspFlowConfig:
    """Narrower than the published network, so that it trains on a CPU."""

    points: int = 256
    neighbours: int = 8
    encoder_widths: tuple[int, ...] = (16, 16, 32)
    latent: int = 96
    field_widths: tuple[int, ...] = (96, 96, 96, 64, 64)


class GraspFlow(nn.Module):
    """A vector-neuron DGCNN for the object and a vector-neuron MLP for the field."""

    def __init__(self, config: GraspFlowConfig) -> None:
        super().__init__()
        self.config = config
        self.edges = nn.ModuleList(
            VectorLayer(2 * a, b) for a, b in pairwise([1, *config.encoder_widths])
        )
        self.summary = VectorLayer(sum(config.encoder_widths), config.latent)
        first = config.field_widths[0]
        # The first layer is split, so that the latent's share is computed once for all grasps.
        # Its last output is the vector that time is lifted onto.
        self.from_latent = nn.Linear(config.latent, 2 * first + 1, bias=False)
        self.from_grasp = nn.Linear(4, 2 * first + 1, bias=False)
        self.from_time = nn.Linear(1, 2 * first, bias=False)
        self.hidden = nn.Sequential(*(VectorLayer(a, b) for a, b in pairwise(config.field_widths)))
        self.head = nn.Linear(config.field_widths[-1], 2, bias=False)
        self.judge = make_judge()
        """No part of the field, but trained on the same trials and shipped with it."""

    def encode(self, points: Tensor) -> Tensor:
        """Latents (B, 3, C) of centred, scaled clouds (B, N, 3)."""
        near = neighbours(points, points, self.config.neighbours)
        features, levels = points[..., None], []
        for layer in self.edges:
            own = features[:, :, None].expand(-1, -1, near.shape[-1], -1, -1)
            # Neighbours lie close together; the factor brings their offsets to a like size.
            features = layer(torch.cat([4 * (take(features, near) - own), own], -1)).mean(2)
            levels.append(features)
        return 8 * self.summary(torch.cat(levels, -1)).mean(1)

    def forward(self, latent: Tensor, grasps: Poses, t: Tensor | float) -> tuple[Tensor, Tensor]:
        """Angular (fixed axes) and linear velocities of `grasps` (B, G) at times `t` (B, G, 1, 1).

        A latent of zeros asks for the field without a condition.
        """
        mixed = self.from_grasp(torch.cat([grasps.R, 2 * grasps.p[..., None]], -1))
        mixed = mixed + self.from_latent(latent)[:, None]
        mixed = mixed[..., :-1] + self.from_time(t * mixed[..., -1:])
        velocities = self.head(self.hidden(rectify(mixed)))
        return velocities[..., 0], velocities[..., 1]


def save_grasp_flow(path: Path, flow: GraspFlow, report: dict[str, Any]) -> None:
    """Write the weights with their architecture and how training went."""
    FORMAT.write(path, to_arrays(flow), {"config": asdict(flow.config), "report": report})


def load_grasp_flow(device: torch.device, path: Path = SHIPPED_WEIGHTS) -> GraspFlow:
    """A frozen grasp flow."""
    with FORMAT.opening(path) as (arrays, facts):
        flow = GraspFlow(GraspFlowConfig(**facts["config"]))
        from_arrays(flow, arrays)
    return flow.to(device)
