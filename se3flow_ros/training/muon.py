"""Muon (Jordan et al. 2024). torch's own uses bfloat16, which takes most CPUs seconds a step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.networks import low_precision

MOMENTUM, DECAY = 0.95, 0.02
QUINTIC = (3.4445, -4.775, 2.0315)
"""The published odd polynomial. Five rounds of it bring singular values near 1."""


class Muon(torch.optim.Optimizer):
    """For matrices. Its steps are about as large as AdamW's at the same rate."""

    def __init__(self, matrices: Sequence[Tensor], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Matrices of one shape are orthogonalised together."""
        (group,) = self.param_groups
        rate, learning = group["lr"], [one for one in group["params"] if one.grad is not None]
        for shape in dict.fromkeys(one.shape for one in learning):
            alike = [one for one in learning if one.shape == shape]
            directions = _orthogonalised(torch.stack([self._look_ahead(one) for one in alike]))
            for matrix, direction in zip(alike, directions, strict=True):
                matrix.mul_(1 - rate * DECAY).sub_(direction, alpha=0.2 * rate * max(shape) ** 0.5)

    def _look_ahead(self, matrix: Any) -> Tensor:
        if not (state := self.state[matrix]):
            state["momentum_buffer"] = torch.zeros_like(matrix)
        mean: Tensor = state["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
        return mean.lerp(matrix.grad, 1 - MOMENTUM)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    first, third, fifth = QUINTIC
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    with low_precision(matrices.device):
        for _ in range(5):
            square = matrices @ matrices.mT
            factor = square.baddbmm(square, square, beta=third, alpha=fifth)
            matrices = matrices.baddbmm(factor, matrices, beta=first)
    return matrices
