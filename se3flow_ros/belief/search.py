"""Proposals from the mesh alone: every rotation is placed, refined and scored; most are pruned."""

import torch
from torch.nn import functional as F

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.belief.likelihood import measure_fit
from se3flow_ros.belief.refinement import refine
from se3flow_ros.belief.selection import distinct
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing, pixel_grid, rays
from se3flow_ros.geometry.clouds import take
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.kernels.search import middles
from se3flow_ros.objects.prepared import PreparedObject

DIRECTIONS, ROLLS = 84, 12
"""No rotation is more than about 20 degrees from one of these."""
RESOLUTION = 40
OUTLINE_POINTS = 64


class Search:
    """Holds what the object shows from each side."""

    def __init__(self, model: PreparedObject) -> None:
        self._model, device = model, model.device
        lattice = rotations.lattice(DIRECTIONS, ROLLS, device)
        distance = torch.tensor(5 * model.diameter, device=device)
        K, span = framing(distance, 1.1 * model.diameter, RESOLUTION), 1.1 * model.diameter
        sides = Poses(lattice[:, 0], F.pad(distance.expand(DIRECTIONS, 1), (2, 0)))
        depth = render_depth(
            sides.apply(model.vertices), model.faces, K, RESOLUTION, RESOLUTION
        ).flatten(1)
        shown = depth.isfinite()
        points = (
            rays(pixel_grid(RESOLUTION, RESOLUTION, device), K)
            * depth.nan_to_num(posinf=float(distance))[..., None]
        )
        ranks = (torch.arange(OUTLINE_POINTS, device=device) + 0.5) / OUTLINE_POINTS
        chosen = torch.searchsorted(shown.cumsum(1).float(), ranks * shown.sum(1, keepdim=True))
        local = sides.inverse().apply(take(points, chosen))
        self._rotations = lattice.flatten(0, 1)
        self._shown = (lattice @ local[:, None].mT).flatten(0, 1)
        self._areas = (shown.sum(1) * (span / RESOLUTION) ** 2).repeat_interleave(ROLLS)

    def propose(self, seen: Evidence, generator: torch.Generator, blind: bool = False) -> Poses:
        """A few dozen distinct, roughly refined poses.

        `blind` guesses anew for each start where the hidden part of the object lies.
        """
        model, size = self._model, self._model.diameter
        poses = self._starts(seen, generator, blind)
        poses, _ = refine(
            model, poses, seen, 32, [0.2 * size, 0.1 * size, 0.05 * size], outline=False
        )
        poses = poses[measure_fit(model, poses, seen, 0.02 * size, 32).score.topk(256).indices]
        poses, _ = refine(model, poses, seen, 64, [0.06 * size, 0.04 * size, 0.03 * size])
        return poses[
            distinct(model, poses, measure_fit(model, poses, seen, 0.012 * size, 96).score, 40)
        ]

    def _starts(self, seen: Evidence, generator: torch.Generator, blind: bool) -> Poses:
        """Each rotation, placed so that the part it would show lies on the observed points."""
        centre = seen.trust @ seen.points / seen.trust.sum()
        luck = torch.randn(len(self._rotations), 2, generator=generator, device=centre.device)
        hidden = luck if blind else F.normalize(seen.covered_towards, dim=0) + 0.3 * luck
        share = (1.1 * seen.area / self._areas.clamp(min=1e-9)).clamp(0.1, 1.0)
        middle = middles(self._shown, hidden, share)
        towards = rotations.from_z_to(centre)
        return Poses(towards @ self._rotations, centre - middle @ towards.T)
