"""The chance that a grasp lifts an object whose pose is known, learned from simulated trials."""

import torch
from torch import Tensor, nn

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import Contact
from se3flow_ros.objects.prepared import PreparedObject

FEATURES = 22


def features(model: PreparedObject, grasps: Poses, contact: Contact, up: Tensor) -> Tensor:
    """(G, FEATURES) of grasps and upward directions (G, 3), both in the object's centred frame.

    They stay the same when the hand is turned by half a turn.
    """
    normals, places = contact.normals, contact.places
    facing = torch.stack([normals[:, 0, 1], -normals[:, 1, 1]], 1)
    lever = ((model.points.mean(0) - grasps.p)[:, None] @ grasps.R)[:, 0] - places.mean(1)
    up = (up[:, None] @ grasps.R)[:, 0]
    torque, skew = torch.linalg.cross(lever, up), places[:, 0] - places[:, 1]
    lengths = [
        (contact.finger_room.clamp(-0.013, 0.01), 0.005),
        (contact.palm_room.clamp(-0.03, 0.01), 0.01),
        (contact.width, 0.04),
        (contact.offset.abs(), 0.015),
        (contact.deepest.clamp(max=0.03), 0.01),
        (places[..., 2].amax(1).clamp(min=-0.03), 0.01),
        (places[..., 0].mean(1).abs(), 0.005),
        (skew[:, 0].abs(), 0.01),
        (skew[:, 2].abs().clamp(max=0.03), 0.01),
        (torque[:, 1].abs(), 0.03),
        (torque[:, ::2].norm(dim=1), 0.03),
        ((lever * up).sum(1), 0.03),
        (torch.full_like(contact.width, model.diameter), 0.1),
        (torch.full_like(contact.width, model.area**0.5), 0.1),
    ]
    shares = [
        facing.amin(1),
        facing.amax(1),
        normals[..., 0].sum(1).abs(),
        normals[..., 2].sum(1),
        (normals[:, 0] * normals[:, 1]).sum(1),
        contact.patches.amin(1).log1p() / 2,
        up[:, 1].abs(),
        up[:, 2],
    ]
    return torch.stack([*(length / unit for length, unit in lengths), *shares], 1)


def make_judge() -> nn.Module:
    """From features to the log odds of a lift."""
    return nn.Sequential(
        nn.Linear(FEATURES, 48), nn.SiLU(), nn.Linear(48, 48), nn.SiLU(), nn.Linear(48, 1)
    )
