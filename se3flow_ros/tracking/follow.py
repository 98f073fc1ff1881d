"""One pose, moved onto the next frame. It takes milliseconds, and needs no mask."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.evidence import Evidence, gather_evidence
from se3flow_ros.belief.likelihood import measure_fit, steepness, worth
from se3flow_ros.belief.posterior import LOOSE
from se3flow_ros.belief.refinement import priors, refine
from se3flow_ros.belief.residuals import distances
from se3flow_ros.geometry import rotations, symmetry
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels import silhouette
from se3flow_ros.kernels.equations import loosest_line
from se3flow_ros.lazy import lazy
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.observation import observe_in
from se3flow_ros.tracking.looks import Looks
from se3flow_ros.tracking.palette import Palette
from se3flow_ros.tracking.silhouette import Vicinity, look_around, predict_mask

PIXELS = 60
"""The most along a diameter."""
NEAR, FAR = 0.08, 0.6
"""Diameters by which a prediction may be off in a usual frame, and after a jerk."""
FEWEST_PIXELS = 20
SPINS = (0, -2, 2, -4, 4, -7, 7, -11, 11, -16, 16)
"""Degrees that are tried about an axis on which the shape can spin."""
JERK = 0.03
"""Radians by which a predicted rotation is usually off."""
SLIGHT = 0.03
"""Radians, or radii, that an object at rest must move at the least."""
STICKINESS = 3.0
"""Nats by which a new pose must fit better before an object at rest is taken to have moved."""


@dataclass(frozen=True)
class Hold:
    """A pose on one frame, and how firm it is. Shares are of the object's outline."""

    pose: Poses
    """(1,) in the optical frame."""
    near: Vicinity
    mask: Tensor
    palette: Palette
    shown: float
    """The share on which the object's surface is measured."""
    empty: float
    """The share through which the camera sees what lies behind."""
    covered: float
    """The share in front of which something else stands."""
    likeness: float
    """Of the mask's colours to the object's."""
    loose: bool = False
    """Whether the shape could turn without the depth showing it."""

    @lazy
    def pixels(self) -> int:
        """How many of the frame's the mask stands for."""
        return int(np.count_nonzero(self.mask.numpy())) * self.near.window.stride**2

    @lazy
    def eye(self) -> np.ndarray:
        """(3,) the direction of the camera, in the object's frame."""
        eye = -self.pose.p.numpy()[0] @ self.pose.R.numpy()[0].astype(float)
        return np.asarray(eye / np.sqrt(eye @ eye))

    @property
    def firmness(self) -> float:
        """Near 1 for a right pose in full view."""
        return (self.shown - 2 * self.empty) * self.likeness

    @property
    def holds(self) -> bool:
        """Whether a track may go on from it."""
        return self.shown > 0.15 and self.empty < 0.05 + 0.25 * self.shown and self.likeness > 0.55

    @property
    def convinces(self) -> bool:
        """Whether a track may jump to it."""
        return self.holds and self.shown > 0.4 and self.likeness > 0.75

    def as_firm_as(self, before: "Hold") -> bool:
        """Whether nothing has got worse but for what a passing occluder explains."""
        return (
            self.holds
            and self.empty < before.empty + 0.04
            and self.shown + self.covered > before.shown + before.covered - 0.1
            and self.shown > before.shown - 0.15
            and self.likeness > before.likeness - 0.1
        )


class Follower:
    """Robust alignment of a predicted pose with what lies near it."""

    def __init__(self, model: PreparedObject, generator: torch.Generator) -> None:
        self._model, self._generator = model, generator
        signs = torch.cat([torch.zeros(1, 3), torch.eye(3), -torch.eye(3)]).to(model.device)
        self._turns, self._moves = rotations.exp(0.35 * signs), 0.25 * model.diameter * signs

    def follow(
        self, frame: Frame, claimed: np.ndarray, starts: Poses, looks: Looks, sticky: bool = False
    ) -> Hold:
        """From a few predictions, the likeliest first. Raises `NotFound` out of the image.

        If `sticky`, the first is kept as it is unless the frame speaks against it.
        """
        model, size, noise = self._model, self._model.diameter, looks.noise
        reach = NEAR * size + 2 * noise
        near = self._look(frame, claimed, starts, reach, looks)
        mask = predict_mask(model, starts, near, looks.palette, noise, reach)
        pose, loose = starts[:1], False
        if (seen := self._evidence(near, mask, looks)) is not None:
            nat = 1 / steepness(model, worth(seen), noise)
            steady = priors(steady=nat / JERK**2, predicted=pose)
            poses, _ = refine(model, starts, seen, 128, [0.06 * size, 0.03 * size], False, steady)
            if len(poses) > 1:
                poses = poses[(best := self._best_explained(poses, seen, noise)) : best + 1]
            lying = priors(nat, steady=nat / JERK**2, predicted=pose)
            poses, costs = self._spins(
                *refine(model, poses, seen, 512, [3 * noise] * 2, True, lying)
            )
            loose = len(poses) > 1
            if sticky:
                poses, costs = poses.join(pose), F.pad(costs, (0, 1), value=-STICKINESS)
            if len(poses) > 1:
                fit = measure_fit(model, poses, seen, noise, 256)
                poses = poses[(fit.score - fit.log_prior - costs).argmax()[None]]
            slight = model.symmetry, SLIGHT, SLIGHT * size / 2
            pose = pose if sticky and symmetry.separations(pose, poses, *slight) < 1 else poses
        return replace(self._judge(pose, near, looks), loose=loose)

    def catch(self, frame: Frame, claimed: np.ndarray, starts: Poses, looks: Looks) -> Hold:
        """The same from many starts, for an object that has moved further than predicted."""
        model, size, noise = self._model, self._model.diameter, looks.noise
        near = self._look(frame, claimed, starts, FAR * size, looks)
        mask = predict_mask(model, starts[:1], near, looks.palette, noise, FAR * size)
        if (seen := self._evidence(near, mask, looks)) is None:
            return self._judge(starts[:1], near, looks)
        # The surface that shows lies nearer to the camera than the object's centre.
        facing = (model.normals[:256] @ starts.inverse().p[0]).clamp(min=0)
        middle = starts.R[0] @ (facing @ model.points[:256]) / facing.sum().clamp(min=1e-9)
        places = torch.cat([
            starts.p[0] + self._moves,
            seen.points.median(0).values - middle + self._moves[:1],
            seen.points[:8] - middle,
        ])  # fmt: skip
        turned = (self._turns @ starts.R[0]).repeat(len(places), 1, 1)
        poses = starts.join(Poses(turned, places.repeat_interleave(len(self._turns), 0)))
        poses, _ = refine(model, poses, seen, 48, [0.15 * size, 0.08 * size, 0.04 * size], False)
        poses = poses[measure_fit(model, poses, seen, 0.02 * size, 64).score.topk(12).indices]
        poses, _ = refine(model, poses, seen, 128, [0.04 * size, 0.03 * size, 0.02 * size])
        turns = symmetry.angles(starts.R[:1], poses.R, model.symmetry)[0]
        score = measure_fit(model, poses, seen, noise, 256).score - (turns / 0.3).square() / 2
        best = symmetry.fold(poses[score.argmax()[None]], starts.R[0], model.symmetry)
        return self.follow(frame, claimed, best, looks)

    def place(self, frame: Frame, claimed: np.ndarray, pose: Poses, looks: Looks) -> Hold:
        """A pose (1,) as it is."""
        reach = NEAR * self._model.diameter
        return self._judge(pose, self._look(frame, claimed, pose, reach, looks), looks)

    def _judge(self, pose: Poses, near: Vicinity, looks: Looks) -> Hold:
        """How well `pose` (1,) stands in the frame."""
        model, window, noise = self._model, near.window, looks.noise
        mask = predict_mask(model, pose, near, looks.palette, noise, 3 * noise)
        shown, empty, covered = silhouette.shares(
            model.packed, pose.R, pose.p, window.K, window.depth, mask, noise
        )
        palette = Palette.of(near.shades, mask)
        likeness = palette.likeness(looks.palette)
        return Hold(pose, near, mask, palette, shown, empty, covered, likeness)

    def _look(
        self, frame: Frame, claimed: np.ndarray, starts: Poses, reach: float, looks: Looks
    ) -> Vicinity:
        model, generator = self._model, self._generator
        first, *others = starts.p.tolist()
        reach += max((math.dist(first, other) for other in others), default=0.0)
        return look_around(model, frame, claimed, starts[:1], reach, PIXELS, looks.noise, generator)

    def _evidence(self, near: Vicinity, mask: Tensor, looks: Looks) -> Evidence | None:
        if np.count_nonzero(mask.numpy() & (near.window.depth.numpy() > 0)) < FEWEST_PIXELS:
            return None
        seen = observe_in(near.window, mask)
        shift = torch.from_numpy(looks.shift.numpy() / seen.stride)
        return gather_evidence(seen, self._model.diameter, self._generator, near.support, shift)

    def _best_explained(self, poses: Poses, seen: Evidence, noise: float) -> int:
        """The pose on whose surface the most observed points lie; the first wins a tie."""
        gaps = distances(self._model, poses, seen.points[:256]).numpy() / (2 * noise)
        shares = (1 / (1 + gaps * gaps)).sum(1) / gaps.shape[1]
        return int((shares - 0.02 * np.arange(len(shares))).argmax())

    def _spins(self, pose: Poses, curvature: Tensor) -> tuple[Poses, Tensor]:
        """Turns to try, with their costs in nats: a can's label shows a spin that depth cannot."""
        if not len(self._model.symmetry.axes):
            axes, pivots, costs = loosest_line(curvature, self._model.diameter / 2)
            if costs.item() < LOOSE:
                degrees = curvature.new_tensor(SPINS)
                turns = rotations.exp(degrees.deg2rad()[:, None] * axes)
                return pose @ symmetry.about(turns, pivots), 1.5 * (degrees.abs() / 4).sqrt()
        return pose, curvature.new_zeros(1)
