"""A pool of encoded training views. Making one is dear, so each serves several times."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from se3flow_ros.flow.condition import Condition, Dinov2, make_condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.views import Views

POOL_BYTES = 1 << 30
MOST_VIEWS = 8000


@dataclass(frozen=True)
class Examples:
    """B views with their answers, in their view frames."""

    condition: Condition
    truth: Poses
    size: Tensor
    """(B, 3) the sides of each object's box."""
    unit: Tensor
    """(B,) metres."""

    @staticmethod
    def of(
        views: Views, dino: Dinov2, config: FlowConfig, diameter: float, draws: Draws
    ) -> "Examples":
        """As a flow with this `config` sees them."""
        condition, frames = make_condition(views.images, dino, config, diameter, draws.generator)
        truth = frames.from_camera(views.truth[:, None])[:, 0]
        return Examples(condition, truth, views.size / frames.unit[:, 0], frames.unit.flatten())


class ExamplePool:
    """The newest examples, as many as fit in memory."""

    def __init__(self) -> None:
        self._columns: list[Tensor] = []
        self.added = 0

    def add(self, examples: Examples) -> None:
        """The oldest make room."""
        new = [getattr(examples.condition, field.name) for field in fields(Condition)]
        new += [examples.truth.R, examples.truth.p, examples.size, examples.unit]
        if not self._columns:
            capacity = min(POOL_BYTES // sum(part[0].nbytes for part in new), MOST_VIEWS)
            self._columns = [part.new_empty(capacity, *part.shape[1:]) for part in new]
        rows = self.added + torch.arange(len(examples.unit), device=examples.unit.device)
        for column, part in zip(self._columns, new, strict=True):
            column[rows % len(column)] = part
        self.added += len(rows)

    def __len__(self) -> int:
        return min(self.added, len(self._columns[0]))

    def __getitem__(self, rows: Tensor) -> Examples:
        *condition, R, p, size, unit = (column.index_select(0, rows) for column in self._columns)
        return Examples(Condition(*condition), Poses(R, p), size, unit)
