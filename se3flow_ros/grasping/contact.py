"""What the Franka Hand meets when it comes in and closes on an object."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.alignment import planar
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand

POINT_SPACING = 0.005
"""Metres between the surface points that are tested, so that several fall on each pad."""
CLEARANCE = 0.003
FRICTION_CONE = math.radians(25)
OPENING = hand.MAX_WIDTH / 2
CPU_CHUNK, GPU_CHUNK = 200_000, 16_000_000
"""Pairs of a grasp and a point that are tested at once: a cache's worth, and about 1 GB."""
TABLE_ROOM = 0.004
MOST_BACKED_OFF = 0.015


@dataclass(frozen=True)
class Contact:
    """For each grasp, in its own frame, in metres."""

    finger_room: Tensor
    """Between the object and the open fingers' path; negative where they run into it."""
    palm_room: Tensor
    """The same for the palm and the camera."""
    width: Tensor
    """Between the pads when closed; 0 on air."""
    offset: Tensor
    """Along y to the middle of what is held."""
    places: Tensor
    """(G, 2, 3) where each pad touches."""
    normals: Tensor
    """(G, 2, 3) the surface's there; zeros on air."""
    patches: Tensor
    """(G, 2) about how many of the tested points each pad touches."""
    deepest: Tensor
    """How far the object reaches in past the fingertips."""

    @property
    def holds(self) -> Tensor:
        """The hand comes in without touching, and the pads close squarely on opposing faces."""
        facing = torch.minimum(self.normals[:, 0, 1], -self.normals[:, 1, 1])
        free = torch.minimum(self.finger_room, self.palm_room) > CLEARANCE
        return free & (facing > math.cos(FRICTION_CONE)) & (self.deepest > 0.006)


def close_hand(model: PreparedObject, grasps: Poses) -> Contact:
    """Test `grasps` (G,), given in the object's centred frame."""
    count = max(math.ceil(model.area / POINT_SPACING**2), 512)
    points, normals = model.points[:count], model.normals[:count]
    size = 1 + (CPU_CHUNK if points.is_cpu else GPU_CHUNK) // count
    parts = [_close(points, normals, grasps[at : at + size]) for at in range(0, len(grasps), size)]
    return Contact(*(torch.cat(column) for column in zip(*parts, strict=True)))


def room(local: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(G,) metres from points (3, G, N) in grasp frames to the fingers, palm and camera."""
    x, y, z = local[0].abs(), local[1].abs(), local[2]

    def outside(across: Tensor, along: Tensor, front: float) -> Tensor:
        return torch.maximum(torch.maximum(across, along), z - front).amin(1)

    half = hand.FINGER_THICKNESS / 2
    fingers = outside(
        x - hand.FINGER_HALF_WIDTH, (y - OPENING - half).abs() - half, hand.PAD_HALF_SIZE
    )
    palm = outside(x - hand.PALM_HALF_SIZE[0], y - hand.PALM_HALF_SIZE[1], -hand.PALM_DISTANCE)
    # The camera counts on both sides, so that a grasp also holds when turned by half a turn.
    centre, size = hand.CAMERA_CENTRE, hand.CAMERA_HALF_SIZE
    return fingers, palm, outside(x - centre[0] - size[0], y - size[1], centre[2] + size[2])


def _close(points: Tensor, normals: Tensor, grasps: Poses) -> tuple[Tensor, ...]:
    local = planar(grasps.inverse(), points)
    x, y, z = local
    between = (x.abs() < hand.PAD_HALF_SIZE) & (z < hand.PAD_HALF_SIZE) & (y.abs() < OPENING + 0.01)
    recess = (-z - hand.PAD_HALF_SIZE).clamp(0, hand.FINGER_RECESS) + ~between
    travels = torch.stack([y - recess, -y - recess], 1)
    stops = travels.amax(2).clamp(min=-OPENING)
    touches = (1 + (travels - stops[..., None]) / 0.002).clamp(min=0)
    patches = touches.sum(2)
    sums = touches @ torch.cat([points, normals], 1)
    places = (
        (sums[..., :3] - patches[..., None] * grasps.p[:, None])
        @ grasps.R
        / patches[..., None].clamp(min=1)
    )
    deepest = hand.PAD_HALF_SIZE - torch.where(between, z, hand.PAD_HALF_SIZE).amin(1)
    width, offset = stops.sum(1).clamp(min=0), (stops[:, 0] - stops[:, 1]) / 2
    facing = F.normalize(sums[..., 3:] @ grasps.R, dim=-1)
    fingers, palm, camera = room(local)
    return (fingers, palm.minimum(camera), width, offset, places, facing, patches, deepest)


def fit_to_surface(grasps: Poses, offset: Tensor, normals: Tensor) -> Poses:
    """Turn the hand square to the faces that it meets, and centre it on what it holds.

    `offset` and `normals` are a `Contact`'s, or their means over hypotheses.
    """
    across = F.normalize(normals[:, 0] - normals[:, 1], dim=-1)
    turn = torch.stack([across[:, 2], torch.zeros_like(offset), -across[:, 0]], 1) * (
        across[:, 1:2] > 0.5
    )
    return grasps @ Poses(rotations.exp(turn), F.pad(offset[:, None], (1, 1)))


def clear_of_table(grasps: Poses, table_height: float) -> tuple[Poses, Tensor]:
    """Back each grasp off until the open hand clears the table, and say which then do."""
    fingers = (hand.FINGER_HALF_WIDTH, OPENING + 0.016, hand.PAD_HALF_SIZE)
    corners = grasps.p.new_tensor([fingers, (*hand.PALM_HALF_SIZE, -hand.PALM_DISTANCE)])
    ups = torch.cat([-grasps.R[:, 2, :2].abs(), grasps.R[:, 2, 2:]], 1)
    lack = (table_height + TABLE_ROOM - grasps.p[:, 2] - (ups @ corners.T).amin(1)).clamp(min=0)
    back = lack / (-grasps.R[:, 2, 2]).clamp(min=1e-3)
    moved = Poses(grasps.R, grasps.p - back[:, None] * grasps.R[..., 2])
    return moved, (back < MOST_BACKED_OFF) & (grasps.R[:, 2, 2] < 0.1)
