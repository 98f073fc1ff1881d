"""Grasps drawn from the mesh itself: pinches across the material."""

import torch
from torch.nn import functional as F

from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import close_hand, fit_to_surface
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand


def sample_pinches(model: PreparedObject, tries: int, generator: torch.Generator) -> Poses:
    """Those of `tries` random pinches that hold, in the centred frame."""
    device = model.device
    widths = (model.points - model.points[model.across]).norm(dim=1)
    chances = (widths < hand.MAX_WIDTH) + 1e-9
    first = torch.multinomial(chances, tries, True, generator=generator)
    closing = model.normals[first]
    luck = torch.randn(tries, 3, generator=generator, device=device)
    approach = F.normalize(torch.linalg.cross(closing, luck), dim=-1)
    R = torch.stack([torch.linalg.cross(closing, approach), closing, approach], -1)
    grasps = Poses(R, (model.points[first] + model.points[model.across[first]]) / 2)
    contact = close_hand(model, grasps)
    grasps = fit_to_surface(grasps, contact.offset, contact.normals)
    return grasps[close_hand(model, grasps).holds]


def from_above(pinches: Poses, generator: torch.Generator) -> Poses:
    """The same pinches, each swung about its closing line to come roughly down; z is up."""
    closing = pinches.R[..., 1]
    luck = torch.randn(len(pinches), 3, generator=generator, device=closing.device)
    across = F.normalize(
        torch.linalg.cross(closing, 0.25 * luck - closing.new_tensor([0, 0, 1])), dim=-1
    )
    return Poses(torch.stack([across, closing, torch.linalg.cross(across, closing)], -1), pinches.p)
