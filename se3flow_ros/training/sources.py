"""Where training views come from: the renderer, or a user's annotated images."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.observation import observe
from se3flow_ros.training.draws import Draws

Source = Callable[[int, Draws], tuple[MaskedImages, Poses]]
"""Up to so many views, with the centred object's true pose in each."""
HELD_OUT = 10
"""One image in so many is never trained on."""


class BopViews:
    """One object's instances in a BOP split, such as `train_pbr`."""

    def __init__(self, split: Path, number: int, model: PreparedObject) -> None:
        split = split.resolve()
        images = Dataset(split.parent, split.name).images()
        cases = [
            (image, one) for image in images for one in image.instances if one.number == number
        ]
        if len(cases) < HELD_OUT:
            raise Se3FlowError(
                f"{split} has {len(cases)} instances of object {number}; {HELD_OUT} are needed."
            )
        # Neighbouring frames of a video are alike, so the held-out ones lie together.
        cut = len(cases) - len(cases) // HELD_OUT
        self._parts, self._model, self._split = (cases[:cut], cases[cut:]), model, split

    def training(self, count: int, draws: Draws) -> tuple[MaskedImages, Poses]:
        """A `Source`."""
        return self._views(0, count, draws)

    def held_out(self, count: int, draws: Draws) -> tuple[MaskedImages, Poses]:
        """A `Source` of the images that `training` never gives."""
        return self._views(1, count, draws)

    def _views(self, part: int, count: int, draws: Draws) -> tuple[MaskedImages, Poses]:
        cases, model, views, truths = self._parts[part], self._model, [], []
        for index in draws.index(len(cases), 20 * count).tolist():
            image, instance = cases[index]
            try:
                seen = observe(image.frame(), image.mask(instance), model.diameter, model.device)
            except NotFound:
                continue
            views.append(seen.images)
            truths.append(instance.truth)
            if len(views) == count:
                break
        if not views:
            raise Se3FlowError(f"No mask in {self._split} shows something of this object's size.")
        batch, poses = _stacked(views), model.centred(np.array(truths))
        points = poses.inverse().apply(batch.sample_cloud(64, model.diameter, draws.generator)[0])
        gaps = (points - model.points[model.nearest(points)]).norm(dim=-1).median(1).values
        if gaps.min() > 0.1 * model.diameter:
            raise Se3FlowError(
                f"The poses in {self._split} do not put this mesh on the depth. "
                "Onboard the data set's own model."
            )
        return batch, poses


def _stacked(views: list[MaskedImages]) -> MaskedImages:
    height, width = np.max([view.mask.shape[1:] for view in views], axis=0).tolist()

    def padded(layer: torch.Tensor) -> torch.Tensor:
        channels = (0, 0) * (layer.dim() - 3)
        return F.pad(layer, (*channels, 0, width - layer.shape[2], 0, height - layer.shape[1]))

    colour, depth, mask = (
        torch.cat([padded(getattr(view, name)) for view in views])
        for name in ("colour", "depth", "mask")
    )
    return MaskedImages(colour, depth, mask, torch.cat([view.K for view in views]))
