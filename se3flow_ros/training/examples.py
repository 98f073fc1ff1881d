"""A pool of encoded training views. Making one is dear, so each serves several times."""

from dataclasses import fields, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.flow.condition import Condition, Dinov2, make_condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.training.draws import Draws

POOL_BYTES = 1 << 30
MOST_VIEWS = 6000


def make_examples(
    views: tuple[MaskedImages, Poses],
    dino: Dinov2,
    config: FlowConfig,
    diameter: float,
    generator: torch.Generator,
) -> tuple[Condition, Poses]:
    """The views' conditions, with the true poses in their view frames, in diameters."""
    condition, camera_view = make_condition(views[0], dino, config, diameter, generator)
    truth = camera_view.inverse() @ views[1]
    return condition, Poses(truth.R, truth.p / diameter)


class ExamplePool:
    """The newest views, as many as fit in memory."""

    def __init__(self, dino: Dinov2, config: FlowConfig, diameter: float, draws: Draws) -> None:
        self._dino, self._config, self._diameter, self._draws = dino, config, diameter, draws
        self._columns: list[Tensor] = []
        self.added = 0

    def add(self, views: tuple[MaskedImages, Poses]) -> None:
        """Encode more views, with points to spare."""
        spare = replace(self._config, points=3 * self._config.points)
        condition, truth = make_examples(
            views, self._dino, spare, self._diameter, self._draws.generator
        )
        new = [*(getattr(condition, field.name) for field in fields(condition)), truth.R, truth.p]
        if not self._columns:
            capacity = min(POOL_BYTES // sum(part[0].nbytes for part in new), MOST_VIEWS)
            self._columns = [part.new_empty(capacity, *part.shape[1:]) for part in new]
        rows = self.added + torch.arange(len(truth), device=truth.p.device)
        for column, part in zip(self._columns, new, strict=True):
            column[rows % len(column)] = part
        self.added += len(truth)

    def batch(self, count: int) -> tuple[Condition, Poses]:
        """Views that are each rolled, tilted, shifted and sampled anew."""
        draws = self._draws
        rows = draws.index(min(self.added, len(self._columns[0])), count)
        points, colours, patches, places, shown, R, p = (column[rows] for column in self._columns)
        chosen = draws.index(points.shape[1], count, self._config.points)
        roll = rotations.exp(F.pad(draws.uniform(-torch.pi, torch.pi, count, 1), (2, 0)))
        move = Poses(
            rotations.exp(0.04 * draws.normal(count, 3)) @ roll, 0.01 * draws.normal(count, 3)
        )
        size = draws.uniform(0.97, 1.03, count, 1, 1)
        # Rendered colour is the least faithful input, so shape alone must often do.
        tint = draws.chance(0.8, count, 1, 1) * draws.uniform(0.7, 1.3, count, 1, 3)
        condition = Condition(
            points=move.apply(take(points, chosen) * size),
            colours=tint * take(colours, chosen) + 0.05 * draws.normal(count, 1, 3),
            patches=patches,
            patch_positions=move.apply(places),
            shown=shown & draws.chance(0.6, count, 1) & draws.chance(0.8, *shown.shape),
        )
        return condition, move @ Poses(R, p * size[:, 0])
