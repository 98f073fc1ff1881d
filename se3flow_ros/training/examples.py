"""A pool of encoded training views. DINOv2 is dear, so each view serves several times."""

from dataclasses import fields

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.flow.condition import Condition, Dinov2, make_condition
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.views import render_views


def make_examples(
    model: PreparedObject, dino: Dinov2, image_size: int, points: int, count: int, draws: Draws
) -> tuple[Condition, Poses]:
    """Up to `count` conditions, with the true poses in their view frames, in diameters."""
    images, truth = render_views(model, count, draws)
    condition, camera_view = make_condition(
        images, dino, image_size, points, model.diameter, draws.generator
    )
    truth = camera_view.inverse() @ truth
    return condition, Poses(truth.R, truth.p / model.diameter)


class ExamplePool:
    """The newest `capacity` views."""

    def __init__(
        self, model: PreparedObject, dino: Dinov2, config: FlowConfig, capacity: int, draws: Draws
    ) -> None:
        self._model, self._dino, self._config, self._draws = model, dino, config, draws
        self._capacity = capacity
        self._columns: list[Tensor] = []
        self.rendered = 0

    def add(self, count: int) -> None:
        """Render and encode more views."""
        size, points = self._config.image_size, 3 * self._config.points
        condition, truth = make_examples(self._model, self._dino, size, points, count, self._draws)
        new = [*(getattr(condition, field.name) for field in fields(condition)), truth.R, truth.p]
        if not self._columns:
            self._columns = [part.new_empty(self._capacity, *part.shape[1:]) for part in new]
        rows = (self.rendered + torch.arange(len(truth), device=truth.p.device)) % self._capacity
        for column, part in zip(self._columns, new, strict=True):
            column[rows] = part
        self.rendered += len(truth)

    def batch(self, count: int) -> tuple[Condition, Poses]:
        """Views that are each rolled, tilted, shifted and sampled anew."""
        draws = self._draws
        rows = draws.index(min(self.rendered, self._capacity), count)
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
