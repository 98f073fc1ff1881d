"""A category: several objects in NOCS's frame, and the typical shape that stands for them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry.alignment import gather
from se3flow_ros.objects.prepared import PreparedObject

POINTS = 512
ALIKE = 0.03
"""Diameters within which a turned member must stay for the turn to be a symmetry."""


@dataclass(frozen=True)
class Category:
    """NOCS's frame has its origin at the centre of the box, y up, and x to the front."""

    members: list[PreparedObject]
    """Without their colours, which say nothing of a new instance's."""
    typical: PreparedObject
    """The member that is nearest to all the others, at their median size."""

    @staticmethod
    def of(objects: Mapping[str, PreparedObject], up: str = "y", front: str = "x") -> "Category":
        """From named objects whose meshes all have these axes, such as `z` or `-x`."""
        if len(objects) < 2:
            raise Se3FlowError("A category needs at least two different objects.")
        x, y = _axis(front), _axis(up)
        if x @ y:
            raise Se3FlowError(f"The front, {front}, and up, {up}, must be different axes.")
        turn = np.array([x, y, np.cross(x, y)])
        members = [_plain(one.deformed(one.points.new_tensor(turn))) for one in objects.values()]
        clouds = torch.stack([one.points[:POINTS] / one.diameter for one in members])
        gaps = torch.stack([_gaps(one, clouds).mean(1) for one in members])
        typical = members[int((gaps + gaps.T).sum(1).argmin())]
        for name, member in zip(objects, members, strict=True):
            _check_axes(name, member, typical)

        symmetry = _symmetry(members)
        size = torch.stack([one.size for one in members]).median(0).values
        prints = " ".join([up, front, *sorted(one.fingerprint for one in members)])
        typical = replace(
            typical.deformed((size / typical.size).diag()),
            symmetry=symmetry,
            fingerprint=hashlib.sha256(prints.encode()).hexdigest(),
            category=True,
        )
        return Category(members, typical)


def _axis(name: str) -> np.ndarray:
    return np.asarray(np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1))


def _plain(model: PreparedObject) -> PreparedObject:
    return replace(
        model,
        centre=[0.0, 0.0, 0.0],
        has_colour=False,
        colours=torch.full_like(model.colours, 0.5),
        tones=torch.zeros_like(model.tones),
        symmetry=Symmetry(),
    )


def _gaps(model: PreparedObject, points: Tensor) -> Tensor:
    """From points to the model's surface, all in diameters."""
    points = points * model.diameter
    nearest, normals = gather(model.surface, model.nearest(points)).chunk(2)
    return model.distances(points.movedim(-1, 0) - nearest, normals) / model.diameter


def _check_axes(name: str, member: PreparedObject, typical: PreparedObject) -> None:
    turns = Rotation.create_group("O")
    matrices = member.points.new_tensor(turns[np.argsort(turns.magnitude())].as_matrix())

    def gaps(source: PreparedObject, target: PreparedObject, turns: Tensor) -> Tensor:
        # Box is mapped onto box, or a flat tin would fit a tall can best on its side.
        shares = source.points[:POINTS] / source.size @ turns
        return _gaps(target, shares * target.size / target.diameter)

    there, back = gaps(member, typical, matrices.mT), gaps(typical, member, matrices)
    misfits = torch.cat([there, back], 1).square().mean(1).sqrt()
    if misfits[0] > max(ALIKE, 1.7 * float(misfits.min())):
        raise Se3FlowError(
            f"{name} fits the others far better when it is turned. Give all the meshes the same "
            "axes for up and front, and onboard them again."
        )


def _symmetry(members: list[PreparedObject]) -> Symmetry:
    """The turns about y that every member has. Up is never in doubt, as in REAL275's rules."""
    for order, degrees in (("inf", (45, 90, 137)), ("4", (90,)), ("2", (180,))):
        turns = Rotation.from_rotvec(np.outer(degrees, [0, 1, 0]), degrees=True).as_matrix()
        turned = (one.points[:POINTS] @ one.points.new_tensor(turns) for one in members)
        if all(
            _gaps(one, points / one.diameter).quantile(0.98) < ALIKE
            for one, points in zip(members, turned, strict=True)
        ):
            return Symmetry.parse([f"y:{order}"], np.zeros(3))
    return Symmetry()
