"""The mask that a pose and the depth imply, so that no frame waits for a segmenter."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from se3flow_ros.belief.support import find_support
from se3flow_ros.errors import NotFound
from se3flow_ros.geometry.images import widened
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import silhouette
from se3flow_ros.kernels.support import above
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.observation import PIXELS_PER_DIAMETER, Observation, observe_in
from se3flow_ros.sensing.window import Window
from se3flow_ros.tracking.looks import Looks
from se3flow_ros.tracking.palette import Palette, shades_of

NEAREST = 0.03
"""Metres; no depth camera sees an object whose centre is nearer."""


@dataclass(frozen=True)
class Vicinity:
    """The part of a frame around where an object is expected. Arrays are (H, W)."""

    window: Window
    shades: Tensor
    free: Tensor
    """No other object has claimed the pixel."""
    support: Tensor
    on_support: Tensor


def look_around(
    model: PreparedObject,
    frame: Frame,
    claimed: np.ndarray,
    pose: Poses,
    reach: float,
    pixels: int,
    noise: float,
    generator: torch.Generator,
) -> Vicinity:
    """All within `reach` metres of the object at `pose` (1,), at up to `pixels` a diameter."""
    K, centre = frame.intrinsics.K, pose.p.numpy()[0]
    if centre[2] < NEAREST:
        raise NotFound("It is not in front of the camera.")
    # A ball away from the optical axis looks longer than it is.
    zoom = max(K[0, 0], K[1, 1]) / centre[2]
    half = (0.6 * model.diameter + reach) * zoom * math.hypot(*centre) / centre[2]
    stride = math.ceil(min(model.diameter * zoom, max(frame.depth.shape)) / pixels)
    window = Window.of(frame, (K @ centre)[:2] / centre[2], half, stride)
    if min(window.shape) < 8:
        raise NotFound("It is outside the image.")

    cloud, tolerance = window.cloud, 0.002 + max(0.003 * float(centre[2]), noise)
    luck = torch.rand(1024, generator=generator)
    around = silhouette.around(model.packed, pose.R, pose.p, cloud, reach, luck)
    inner = 0.8 * model.points.numpy()[:64] @ pose.R.numpy()[0].T + centre
    support = find_support(around, torch.from_numpy(inner), tolerance)
    on_support = ~above(support, cloud, tolerance).numpy().reshape(window.shape)
    free, shades = window.read(claimed).numpy() == 0, shades_of(window.colour)
    return Vicinity(window, shades, torch.from_numpy(free), support, torch.from_numpy(on_support))


def predict_mask(
    model: PreparedObject,
    poses: Poses,
    near: Vicinity,
    palette: Palette,
    noise: float,
    reach: float,
) -> Tensor:
    """(H, W): what lies on the surface at any of `poses`, or within `reach` and has its colours."""
    images = near.window.cloud, near.shades, near.free, near.on_support
    return silhouette.predict(
        model.packed, poses.R, poses.p, *images, palette.chances, palette.own, noise, reach
    )


def observe_at(
    model: PreparedObject,
    frame: Frame,
    claimed: np.ndarray,
    pose: Poses,
    looks: Looks,
    generator: torch.Generator,
) -> Observation:
    """An observation in full detail of the object at about `pose` (1,). Raises `NotFound`.

    The mask grows into what joins it in its colours, such as a handle that the pose puts elsewhere.
    """
    noise, size = looks.noise, model.diameter
    near = look_around(
        model, frame, claimed, pose, 0.3 * size, 2 * PIXELS_PER_DIAMETER, noise, generator
    )
    core = predict_mask(model, pose, near, looks.palette, noise, 4 * noise)
    palette = looks.palette.blended(Palette.of(near.shades, core), 0.5)
    zoom = float(near.window.K[0, 0] / pose.p[0, 2])
    close = ((near.window.cloud - pose.p).norm(dim=1) < 0.7 * size).view_as(core)
    # Many sensors measure nothing along an outline.
    rim = (near.window.depth == 0) & widened(core, round(0.06 * size * zoom))
    alike = ((close & ~near.on_support) | rim) & near.free & (palette.chances[near.shades] > 0.7)
    seeds, room = core.numpy(), (core | (alike & ~near.window.steps(2))).numpy()
    grown = ndimage.binary_propagation(seeds, mask=room)
    return observe_in(near.window, torch.from_numpy(grown))
