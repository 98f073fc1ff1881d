"""What the Franka Hand meets when it closes on an object: collision, width and closure."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand

POINT_SPACING = 0.005
"""Metres between the surface points that are tested, so that several fall on each pad."""
CLEARANCE = 0.004
FRICTION_CONE = math.radians(25)


@dataclass(frozen=True)
class Contact:
    """For each grasp."""

    holds: Tensor
    """The open hand comes in without touching, and the pads close on opposing faces."""
    width: Tensor
    """Metres between the pads when closed; 0 on air."""
    offset: Tensor
    """Metres along y from the grasp frame to the middle of what is held."""


def close_hand(model: PreparedObject, grasps: Poses) -> Contact:
    """Test `grasps` (G,), given in the object's centred frame."""
    count = math.ceil(model.area / POINT_SPACING**2)
    points, normals = model.points[:count], model.normals[:count]
    parts = [
        _close(points, normals, grasps[first : first + 128]) for first in range(0, len(grasps), 128)
    ]
    return Contact(*(torch.cat(column) for column in zip(*parts, strict=True)))


def _close(points: Tensor, normals: Tensor, grasps: Poses) -> tuple[Tensor, Tensor, Tensor]:
    x, y, z = (grasps.R.mT @ (points.T - grasps.p[..., None])).unbind(1)
    facing = grasps.R[..., 1] @ normals.T
    x, reach = x.abs(), y.abs()

    def swept(half_x: float, half_y: float, front: float) -> Tensor:
        """The points in the way of a box that comes in along z."""
        return (x < half_x + CLEARANCE) & (reach < half_y + CLEARANCE) & (z < front + CLEARANCE)

    opening = hand.MAX_WIDTH / 2
    slab = swept(hand.FINGER_HALF_WIDTH, opening + hand.FINGER_THICKNESS, hand.PAD_HALF_SIZE)
    # The camera counts on both sides, so that a grasp also holds when turned by half a turn.
    centre, half = hand.CAMERA_CENTRE, hand.CAMERA_HALF_SIZE
    collides = (
        (slab & (reach > opening - CLEARANCE))
        | swept(*hand.PALM_HALF_SIZE, -hand.PALM_DISTANCE)
        | swept(centre[0] + half[0], half[1], centre[2] + half[2])
    ).any(1)

    between = (x < hand.PAD_HALF_SIZE) & (z < hand.PAD_HALF_SIZE) & (reach < opening)
    recess = (-z - hand.PAD_HALF_SIZE).clamp(0, hand.FINGER_RECESS)
    # A contact at the very tip of a pad slips off.
    firm = between & (recess == 0) & (z < hand.PAD_HALF_SIZE / 3)
    holds, stops = ~collides, []
    for side in (1, -1):
        travel = (side * y - recess).masked_fill(~between, -opening)
        stop = travel.amax(1, keepdim=True)
        grips = firm & (travel > stop - 0.003) & (side * facing > math.cos(FRICTION_CONE))
        holds = holds & grips.any(1)
        stops.append(stop[:, 0])
    return holds, (stops[0] + stops[1]).clamp(min=0), (stops[0] - stops[1]) / 2
