"""Each token's vote on where it lies on the object, and the pose that the votes agree on."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.pointnet import mlp
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses

ROUNDS = 2
"""Of counting. The second starts from the first one's rotation."""
BLUR = 0.06
"""Diameters over which a vote is taught to spread, so that it can point between anchors."""


@dataclass(frozen=True)
class Votes:
    """Of M tokens in each of B views, among A anchors on the object."""

    positions: Tensor
    """(B, M, 3) in the view frame."""
    known: Tensor
    """(B, M) each token's share of pixels with a depth."""
    logits: Tensor
    """(B, M, A). A token that may lie in several places keeps them all."""
    weights: Tensor
    """(B, M, 1), summing to 1."""
    anchors: Tensor
    """(B, A, 3) in the object's frame."""
    centre: Tensor
    """(B, 3) a guess of the object's origin, in the view frame."""

    def dissent(self, poses: Poses) -> Tensor:
        """(B,) the tokens' mean surprise, in nats, at where the poses (B,) put them."""
        gaps = torch.cdist(poses.inverse().apply(self.positions), self.anchors)
        support = (self.logits.softmax(-1) * (-0.5 * (gaps / 0.08) ** 2).exp()).sum(-1)
        return -((support + 1e-3).log() * self.known).sum(1) / self.known.sum(1)


class Ballot(nn.Module):
    """Casts and counts votes."""

    anchors: Tensor
    """(A, 3) as shares of the sides of the object's box. Training sets them."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.zeros(config.anchors, 3))
        self.choice = nn.Linear(config.width, config.anchors)
        self.extras = nn.Linear(config.width, 4)
        self.pull = mlp(1, 16, 2 * ROUNDS)

    def cast(self, positions: Tensor, tokens: Tensor, known: Tensor, size: Tensor) -> Votes:
        """For objects whose boxes have sides `size` (B, 3)."""
        logits = 2 * self.choice(tokens).float()
        trust, offset = self.extras(tokens).float().split([1, 3], -1)
        weights = (trust + (known[..., None] + 1e-6).log()).softmax(1)
        centre = (weights * (positions + offset / 4)).sum(1)
        return Votes(positions, known, logits, weights, self.anchors * size[:, None], centre)

    def count(self, votes: Votes, now: Tensor, t: Tensor, extra: Tensor) -> Poses:
        """The poses (B, K) that fit the votes best, as seen from the rotations `now` at `t`.

        The later it is, the more each token favours the anchors near where `now` puts it. So
        the current pose settles whatever the view leaves open.
        """
        middle = (votes.weights * votes.positions).sum(1, keepdim=True)
        spokes = (votes.weights * (votes.positions - middle))[:, None]
        spread = (spokes * (votes.positions - middle)[:, None]).sum((2, 3), keepdim=True) + 1e-6
        # With a fourth coordinate, one product gives the squared distance to each anchor.
        R, lifted = now, torch.cat([votes.anchors, votes.anchors.square().sum(-1, True) / -2], -1)
        offsets = (votes.positions - votes.centre.detach()[:, None])[:, None]
        for knobs in self.pull(4 * t - 2).split(2, -1):
            pull, blur = (knobs[..., :1] + 1.5 + 4 * t).exp(), BLUR**2 * knobs[..., 1:].exp()
            expected = offsets @ R
            pulled = pull[..., None] * F.pad(expected, (0, 1), value=1.0)
            nearness = (pulled.flatten(1, 2) @ lifted.mT).unflatten(1, (t.shape[1], -1))
            chances = nearness.add_(votes.logits[:, None]).softmax(-1)
            places = (chances.flatten(1, 2) @ votes.anchors).view_as(expected)
            # The blur lets `expected` draw even a sure vote towards it. This takes that back.
            places = places + (pull * blur)[..., None] * (places - expected)
            R = rotations.nearest(spokes.mT @ places / spread + extra)
        place = (votes.weights[:, None] * places).sum(2)
        return Poses(R, middle - (R @ place[..., None])[..., 0])
