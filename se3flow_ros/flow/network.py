"""The pose flow's network: encode a view once, then say where each pose is heading."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from se3flow_ros.flow import path
from se3flow_ros.flow.condition import Condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.convnet import ConvNet
from se3flow_ros.flow.dit import CrossBlock
from se3flow_ros.flow.pointnet import PointNet2, mlp
from se3flow_ros.flow.votes import Ballot, Votes
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses

FREQUENCIES = 6


@dataclass(frozen=True)
class Encoding:
    """What every hypothesis and every step needs of B views."""

    memories: list[Tensor]
    """Each block's keys and values."""
    attend: Tensor
    """(B, N) false for background patches."""
    size: Tensor
    """(B, 3) the sides of the object's box; empty for a flow that has no use for them."""
    votes: Votes | None


class PoseFlow(nn.Module):
    """Works in the view frame.

    Unless it gives the velocity, as in the paper, it predicts the end of the path, from guesses of
    where each token lies on the object. That makes it learn far faster.
    """

    size: Tensor
    """(3,) the usual sides of the object's box. Training sets them."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        sized = bool(config.map_size or config.category)
        self.register_buffer("size", torch.ones(3 * sized), persistent=sized)
        if config.category:
            self.sizing = mlp(width, width, 3)
        if config.map_size:
            self.convnet, self.ballot = ConvNet(config), Ballot(config)
        else:
            self.pointnet = PointNet2(config)
            self.patch = nn.Linear(config.image_features, width)
            self.patch_place = mlp(3, width, width)
            if not config.velocity:
                self.coordinates = mlp(width, width, 3)
                self.pairing = nn.Linear(15, width)
        self.rotation = mlp(9, width, width)
        self.translation = mlp(3, width, width)
        self.time = mlp(2 * FREQUENCIES, width, width)
        self.blocks = nn.ModuleList(CrossBlock(width, config.heads) for _ in range(config.blocks))
        self.rotation_head = mlp(3 * width, width, 3 if config.velocity else 10)
        self.translation_head = mlp(3 * width, width, 3)

    def encode(self, condition: Condition) -> Encoding:
        """The per-view work."""
        config, votes = self.config, None
        colours = condition.colours if config.colour else torch.full_like(condition.colours, 0.5)
        if config.map_size:
            positions, tokens, shares = self.convnet(condition.points, colours, condition.coverage)
            attend = (shares[..., 0] > 0.1) | (shares[..., 0] == shares[..., 0].amax(1, True))
        else:
            tokens = self._cloud_tokens(condition, colours - 0.5)
            attend = F.pad(condition.shown, (config.point_tokens, 0), value=True)
        attend = attend | (not config.masked)
        size = self.size.expand(len(tokens), -1)
        if config.category:
            pooled = (tokens * attend[..., None]).sum(1) / attend.sum(1, keepdim=True)
            size = size * (self.sizing(pooled).float() / 2).exp()
        if config.map_size:
            votes = self.ballot.cast(positions, tokens, shares[..., 1], size.detach())
        memories = [block.remember(tokens) for block in self.blocks]  # type: ignore[operator]
        return Encoding(memories, attend, size, votes)

    def forward(self, encoding: Encoding, now: Poses, t: Tensor) -> Poses:
        """The ends (B, K) of the paths that pass through `now` (B, K) at times `t` (B, K, 1)."""
        if self.config.velocity:
            return path.advance(now, *self.velocity(encoding, now, t), 1 - t)
        turn, move = self._heads(encoding, now, t)
        with torch.autocast(t.device.type, enabled=False):
            matrix, trust = turn.split([9, 1], -1)
            # The current rotation decides whatever the view leaves open, such as a mug's yaw.
            matrix = matrix.unflatten(-1, (3, 3)) + (t * F.softplus(trust))[..., None] * now.R
            if encoding.votes is None:
                return Poses(rotations.nearest(matrix), move)
            counted = self.ballot.count(
                encoding.votes,
                now.R,
                t,
                matrix / 20,
            )
            return Poses(counted.R, counted.p + move / 10)

    def velocity(self, encoding: Encoding, now: Poses, t: Tensor) -> tuple[Tensor, Tensor]:
        """Angular, in body axes, and linear, each (B, K, 3)."""
        if not self.config.velocity:
            return path.velocity(now, self(encoding, now, t), 1 - t)
        return self._heads(encoding, now, t)

    def _cloud_tokens(self, condition: Condition, colours: Tensor) -> Tensor:
        positions, tokens = self.pointnet(condition.points, colours)
        if not self.config.velocity:
            # Averaged by attention, the products give a matrix whose polar factor is the rotation.
            seen, guessed = 4 * positions, self.coordinates(tokens).float()
            products = (seen[..., :, None] * guessed[..., None, :]).flatten(-2)
            tokens = tokens + self.pairing(2 * torch.cat([products, seen, guessed], -1))
        places = self.patch_place(8 * condition.patch_positions)
        patches = (self.patch(condition.patches / 2) + places).float()
        return torch.cat([tokens, F.layer_norm(patches, patches.shape[-1:])], 1)

    def _heads(self, encoding: Encoding, now: Poses, t: Tensor) -> tuple[Tensor, Tensor]:
        phases = t * math.pi * torch.arange(-1, FREQUENCIES - 1, device=t.device).exp2()
        embedded = [
            self.rotation(2 * now.R.flatten(-2)),
            self.translation(4 * now.p),
            self.time(torch.cat([phases.sin(), phases.cos()], -1)),
        ]
        tokens = torch.stack(embedded, 2).float()
        for block, memory in zip(self.blocks, encoding.memories, strict=True):
            tokens = block(tokens, F.silu(tokens.sum(2)), memory, encoding.attend)
        summary = F.layer_norm(tokens, tokens.shape[-1:]).flatten(2)
        with torch.autocast(t.device.type, enabled=False):
            return self.rotation_head(summary), self.translation_head(summary) / 4
