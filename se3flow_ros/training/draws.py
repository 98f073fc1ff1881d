"""Short names for the random draws that training data needs."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Draws:
    """Draws from one generator, on its device."""

    generator: torch.Generator

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Between `low` and `high`."""
        share = torch.rand(shape, generator=self.generator, device=self.generator.device)
        return low + (high - low) * share

    def normal(self, *shape: int) -> Tensor:
        """With unit variance."""
        return torch.randn(shape, generator=self.generator, device=self.generator.device)

    def direction(self, *shape: int) -> Tensor:
        """Unit vectors along the last axis."""
        return torch.nn.functional.normalize(self.normal(*shape), dim=-1)

    def chance(self, probability: float, *shape: int) -> Tensor:
        """True with this probability."""
        return self.uniform(0, 1, *shape) < probability

    def index(self, count: int, *shape: int) -> Tensor:
        """Whole numbers below `count`."""
        return torch.randint(count, shape, generator=self.generator, device=self.generator.device)
