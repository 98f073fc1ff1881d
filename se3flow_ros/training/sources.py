"""Where training views come from: the renderer, or a user's annotated images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from se3flow_ros.adapters.annotated import Annotated, Image
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.objects.category import Category
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.cloud import MaskedImages
from se3flow_ros.sensing.observation import observe
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.views import Views, render_views

Source = Callable[[int, Draws], Views]
"""Gives up to so many views."""
HELD_OUT = 10
"""One image, or one member of a category, in so many is never trained on."""
HELD_OUT_SIZE = 112
"""Pixels along the rendered views on which all presets are scored."""
STRETCH = 0.08
"""The standard deviation of the log of the factors by which a category's members are scaled."""


@dataclass(frozen=True)
class Supply:
    """Views to learn from, and others for the report."""

    training: Source
    held_out: Source
    name: str
    """What the held-out ones are, in words."""


def of_object(model: PreparedObject, size: int) -> Supply:
    """Rendered views, `size` pixels wide."""
    render = partial(render_views, model)
    return Supply(partial(render, size), partial(render, HELD_OUT_SIZE), "rendered views")


def of_category(category: Category, size: int) -> Supply:
    """Rendered views of members, each stretched anew. With five or more, some are held out."""
    members, free = category.members, len(category.typical.symmetry.transforms(3)) <= 2

    def render(among: Sequence[PreparedObject], size: int, count: int, draws: Draws) -> Views:
        logs = STRETCH * draws.normal(count, 3)
        # A round body stays round, so z follows x closely.
        logs[:, 2] = logs[:, 0] + 0.3 * free * logs[:, 2]
        return render_views(among[int(draws.index(len(among), 1))], size, count, draws, logs.exp())

    cut = len(members) - (len(members) + HELD_OUT // 2) // HELD_OUT
    return Supply(
        partial(render, members[:cut], size),
        partial(render, members[cut:] or members, HELD_OUT_SIZE),
        "rendered views of other members" if members[cut:] else "rendered views",
    )


def of_images(dataset: Annotated, number: int, model: PreparedObject) -> Supply:
    """One object's or one category's instances in a split, such as `train_pbr`."""
    images, split = dataset.images({number}), str(dataset.root / dataset.split)
    if len(images) < HELD_OUT:
        raise Se3FlowError(f"{len(images)} images of {split} list it; {HELD_OUT} are needed.")
    # Neighbouring frames of a video are alike, so the held-out ones lie together.
    cut = len(images) - len(images) // HELD_OUT
    read = partial(_read, model, split)
    return Supply(partial(read, images[:cut]), partial(read, images[cut:]), "images")


def _read(
    model: PreparedObject, split: str, images: list[Image], count: int, draws: Draws
) -> Views:
    views, instances = [], []
    for index, pick in draws.index(2**30, 20 * count, 2).tolist():
        if not (image := images[index % len(images)]).instances:
            continue
        instance = image.instances[pick % len(image.instances)]
        try:
            seen = observe(image.frame(), image.mask(instance), model.diameter)
        except NotFound:
            continue
        views.append(seen.images.to(model.device))
        instances.append(instance)
        if len(views) == count:
            break
    if not views:
        raise Se3FlowError(f"No mask in {split} shows something of this object's size.")
    batch, poses = _stacked(views), model.centred(np.array([one.truth for one in instances]))
    sizes = torch.stack(
        [model.size if one.size is None else model.size.new_tensor(one.size) for one in instances]
    )
    points = poses.inverse().apply(batch.sample_cloud(64, model.diameter, draws.generator)[0])
    points = points * (model.size / sizes)[:, None]
    gaps = (points - model.points[model.nearest(points)]).norm(dim=-1).median(1).values
    if gaps.min() > 0.1 * model.diameter:
        advice = (
            "Check --up and --front." if model.category else "Onboard the data set's own model."
        )
        raise Se3FlowError(f"The poses in {split} do not put this shape on the depth. {advice}")
    return Views(batch, poses, sizes)


def _stacked(views: list[MaskedImages]) -> MaskedImages:
    height, width = np.max([view.mask.shape[1:] for view in views], axis=0).tolist()
    parts = (vars(view.padded(height, width)).values() for view in views)
    return MaskedImages(*map(torch.cat, zip(*parts, strict=True)))
