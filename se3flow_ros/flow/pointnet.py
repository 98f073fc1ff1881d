"""PointNet++ (Qi et al. 2017): set abstraction up to one feature, then back down to tokens."""

import torch
from torch import Tensor, nn

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry.clouds import farthest_points, neighbours, take


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two linear layers around a GELU."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class SetAbstraction(nn.Module):
    """Pools each centre's neighbourhood. `radius` is its rough size, which scales the offsets."""

    def __init__(self, inputs: int, hidden: int, outputs: int, radius: float) -> None:
        super().__init__()
        self.radius = radius
        self.feature = nn.Linear(inputs, hidden)
        self.offset = nn.Linear(3, hidden, bias=False)
        self.mix = nn.Linear(hidden, outputs)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, centres: Tensor, points: Tensor, features: Tensor, members: Tensor) -> Tensor:
        """(B, M, outputs) for centres (B, M, 3) with `members` (B, M, k) among the points."""
        offsets = (take(points, members) - centres[:, :, None]) / self.radius
        hidden = (take(self.feature(features), members) + self.offset(offsets)).relu()
        return self.norm(self.mix(hidden).amax(2).float())


class PointNet2(nn.Module):
    """Turns a coloured cloud into tokens that each know the whole cloud."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.fine = SetAbstraction(6, width // 4, width // 2, radius=0.05)
        self.place = mlp(3, width, width // 2)
        self.coarse = SetAbstraction(width, width, width, radius=0.15)
        self.whole = SetAbstraction(width, 2 * width, 2 * width, radius=0.25)
        self.to_coarse = mlp(3 * width, 2 * width, width)
        self.to_fine = mlp(2 * width, 2 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, points: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        """Token positions (B, M, 3) and tokens (B, M, width)."""
        count = self.config.point_tokens
        with torch.autocast(points.device.type, enabled=False):
            fine = take(points, farthest_points(points, count))
            coarse = fine[:, : count // 4]
            near_fine = neighbours(fine, points, self.config.neighbours)
            near_coarse = neighbours(coarse, fine, self.config.neighbours)
            blend = (torch.cdist(fine, coarse) + 0.02).pow(-4)
            blend = blend / blend.sum(-1, keepdim=True)
        everything = torch.arange(count // 4, device=points.device).expand(len(points), 1, -1)

        local = self.fine(fine, points, 3 * torch.cat([points, colours], -1), near_fine)
        local = torch.cat([local, self.place(8 * fine)], -1)
        regional = self.coarse(coarse, fine, local, near_coarse)
        whole = self.whole(torch.zeros_like(fine[:, :1]), coarse, regional, everything)
        regional = self.to_coarse(torch.cat([regional, whole.expand(-1, count // 4, -1)], -1))
        return fine, self.norm(self.to_fine(torch.cat([local, blend @ regional], -1)).float())
