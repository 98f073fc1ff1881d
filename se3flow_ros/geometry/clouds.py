"""Sampling and neighbourhoods of batched point clouds (B, N, 3)."""

import torch
from torch import Tensor

from se3flow_ros.kernels import choices


def take(values: Tensor, index: Tensor) -> Tensor:
    """Rows of `values` (B, N, ...) chosen for each cloud by `index` (B, ...)."""
    clouds, count = values.shape[:2]
    first = torch.arange(clouds, device=index.device).view(-1, *[1] * (index.dim() - 1)) * count
    rows = values.flatten(0, 1).index_select(0, (index + first).flatten())
    return rows.view(*index.shape, *values.shape[2:])


def draw(chances: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """(count,) flat indices, drawn with replacement in proportion to `chances`."""
    return choices.draw(chances.flatten().float(), torch.rand(count, generator=generator))


def neighbours(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """Indices (B, M, count) of the points nearest to each query, in no order."""
    return torch.cdist(queries, points).topk(count, largest=False, sorted=False).indices


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices (B, count) of points that each lie farthest from those before them."""
    columns = points.mT.contiguous()
    chosen = [torch.zeros(len(points), 1, 1, dtype=torch.long, device=points.device)]
    gap = torch.full_like(columns[:, :1], torch.inf)
    for _ in range(count - 1):
        latest = columns.gather(2, chosen[-1].expand(-1, columns.shape[1], 1))
        gap = gap.minimum((columns - latest).square().sum(1, keepdim=True))
        chosen.append(gap.argmax(2, keepdim=True))
    return torch.cat(chosen, 2)[:, 0]


def suppress(near: Tensor, costs: Tensor, most: int) -> Tensor:
    """Indices of up to `most` items, the cheapest first, no two of which are `near` (N, N)."""
    return choices.suppress(near, costs.argsort(), most)
