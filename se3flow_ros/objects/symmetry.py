"""Finding an object's symmetries by aligning it with itself."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.frames.symmetry import MOST_TURNS, Symmetry
from se3flow_ros.geometry import alignment, rotations
from se3flow_ros.geometry.clouds import suppress
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import about, angles
from se3flow_ros.kernels.copies import align
from se3flow_ros.kernels.equations import loosest_line
from se3flow_ros.objects.prepared import PreparedObject

SHAPE_TOLERANCE = 0.03
"""Diameters by which a turned copy may stray, for all but one point in 200."""
TONE_TOLERANCE = (0.3, 0.14, 0.14)
"""The change of each tone that counts as other paint, for all but one point in 100; half
of it for all but one in 10. Brightness has more room, since scans have highlights baked in."""
NORMAL_TOLERANCE = math.radians(12)
"""For half of the points. On a slim object a turn moves the surface little, but tilts it."""
LEAST_TURN = NORMAL_TOLERANCE + math.radians(2)
LOOKALIKES = 23


def find_symmetry(model: PreparedObject, given: Symmetry | None = None) -> tuple[Symmetry, Poses]:
    """The symmetry of shape and texture together, and the turns that nearly keep the shape.

    A pose that fits a view's shape has a rival behind each of those turns.
    """
    centre = model.points.mean(0)
    copies = about(rotations.lattice(80, 16, model.device).flatten(0, 1), centre)
    copies, _ = _align(model, copies, 96, 10)
    copies = copies[
        _distinct(copies, _strays(model, copies, 256).mean(1), Symmetry(), 4 * MOST_TURNS)
    ]
    copies, _ = _align(model, copies, 512, 20)
    strays = _strays(model, copies, 1024).mean(1)

    symmetry = given or _symmetry_among(model, copies, strays)
    identity = torch.eye(3, device=model.device)[None]
    near = (strays < 0.02) & (angles(identity, copies.R, symmetry)[0] > math.radians(20))
    rivals = copies[near]
    return symmetry, rivals[_distinct(rivals, strays[near], symmetry, LOOKALIKES, math.radians(28))]


def _symmetry_among(model: PreparedObject, copies: Poses, strays: Tensor) -> Symmetry:
    centre = model.points.mean(0)
    symmetry = _free_axes(model, centre)
    identity = torch.eye(3, device=model.device)[None]
    alike = _alike(model, copies) & (angles(identity, copies.R, symmetry)[0] > LEAST_TURN)
    kept = copies[alike][_distinct(copies[alike], strays[alike], symmetry, MOST_TURNS - 1)]
    turns, pivot = torch.cat([identity, kept.R]).double().numpy(), symmetry.pivot
    if len(kept) and len(symmetry.axes) == 1:
        # End over end, about the middle of the axis.
        axis = symmetry.axes[0]
        flipped = kept[0].apply(centre.new_tensor(pivot)[None])[0].numpy()
        pivot, side = pivot + axis * (axis @ (flipped - pivot)) / 2, np.linalg.svd(axis[None])[2][1]
        turns = np.stack([np.eye(3), 2 * np.outer(side, side) - np.eye(3)])
    elif len(kept):
        pivot = ((kept.apply(centre[None]).sum(0)[0] + centre) / len(turns)).double().numpy()
    return Symmetry(turns, symmetry.axes, pivot)


def _free_axes(model: PreparedObject, centre: Tensor) -> Symmetry:
    """The ball or the axis about which every turn is a symmetry, if there is one."""
    if _alike(model, about(rotations.lattice(6, 3, model.device).flatten(0, 1), centre)).all():
        return Symmetry(axes=np.eye(3), pivot=centre.double().numpy())
    here = Poses.from_numpy(np.eye(4)[None], model.device)
    axis, point, _ = loosest_line(_align(model, here, 4096, 1)[1], model.diameter / 2)
    spins = torch.linspace(0.2, math.pi, 16, device=model.device)[:, None]
    # A scanned bowl is a little oval, which the quarter turns may not pass.
    if _alike(model, about(rotations.exp(spins * axis), point)).float().mean() >= 0.5:
        return Symmetry(axes=F.normalize(axis.double()).numpy(), pivot=point[0].double().numpy())
    return Symmetry(pivot=centre.double().numpy())


def _match(model: PreparedObject, copies: Poses, count: int) -> tuple[Tensor, Tensor]:
    local = alignment.planar(copies.inverse(), model.points[:count])
    return local, model.nearest(local.movedim(0, -1))


def _align(model: PreparedObject, copies: Poses, count: int, steps: int) -> tuple[Poses, Tensor]:
    R, p, curvature = align(model.packed, copies.R, copies.p, count, steps, 0.05 * model.diameter)
    return Poses(R, p), curvature


def _strays(model: PreparedObject, copies: Poses, count: int) -> Tensor:
    """(K, count) diameters from the object's points to each copy's surface."""
    local, index = _match(model, copies, count)
    points, normals = alignment.gather(model.surface, index).chunk(2)
    return model.distances(local - points, normals) / model.diameter


def _alike(model: PreparedObject, copies: Poses) -> Tensor:
    """Whether a camera could not tell each copy from the object."""
    strays = _strays(model, copies, 4096)
    # The side of a thin wall that faces the same way.
    index = _match(model, copies, 4096)[1]
    turned = model.normals[:4096] @ copies.R
    index = torch.where((model.normals[index] * turned).sum(-1) < -0.5, model.across[index], index)
    tilts = (model.normals[index] * turned).sum(-1)
    changes = (model.tones[index] - model.tones[:4096]).abs() / strays.new_tensor(TONE_TOLERANCE)
    return (
        ((strays < SHAPE_TOLERANCE).float().mean(1) >= 0.995)
        & (strays.mean(1) < SHAPE_TOLERANCE / 5)
        & (tilts.median(1).values > math.cos(NORMAL_TOLERANCE))
        & ((changes < 1).float().mean(1) >= 0.99).all(1)
        & ((changes < 0.5).float().mean(1) >= 0.9).all(1)
    )


def _distinct(
    copies: Poses, costs: Tensor, symmetry: Symmetry, most: int, angle: float = LEAST_TURN
) -> Tensor:
    """Indices of the cheapest copies that differ by `angle` or more."""
    return suppress(angles(copies.R, copies.R, symmetry) < angle, costs, most)
