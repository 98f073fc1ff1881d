"""What all the views of a tracked object say together, in a frame that moves with it.

That frame is the one of the leading pose, which the follower carries from image to image. So the
rivals move with the leader at no cost, and a view that took long to weigh still applies.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import torch

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.fusion import Fusion, FusionConfig
from se3flow_ros.belief.posterior import Posterior
from se3flow_ros.belief.study import Study
from se3flow_ros.belief.summary import best_pose, local_mean, nearness, summarise
from se3flow_ros.errors import NotFound
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import angles, fold

REPEATS = 3
"""Of one view, so that a single spoilt frame does not decide."""
TAKEOVER = 4.0
"""How many times the leader's mass a rival needs to take its place, so that ties do not flip."""
TUMBLE = 0.5
"""Radians of turn, while an object was lost, that cost one nat."""
REMEMBERED = (0.85, 0.97)
"""The most that the last pose is trusted then: if somebody may have turned the object over, and if
it is still in its place and was never seen to leave."""
WORSE = 8.0
"""Nats by which a view may speak less for the object than the first did."""


@dataclass(frozen=True)
class Revision:
    """The result of weighing a view."""

    correction: Poses
    """The new leading pose, in the frame of the old one."""
    belief: Belief
    """In the frame of the new leading pose."""
    doubted: bool = False
    """The view contradicts the others, and was set aside until another bears it out."""


class Memory:
    """Starts from one view. A lost object brings its `past`.

    That is its old memory, its last pose (1,), and whether it seems to have been left alone.
    """

    def __init__(
        self,
        study: Study,
        presence: float,
        past: tuple["Memory", Poses, bool] | None,
        config: FusionConfig,
        hypotheses: int,
        generator: torch.Generator,
    ) -> None:
        self._model, self._config = study.model, config
        self._hypotheses, self._generator = hypotheses, generator
        self._origin = Poses.from_numpy(np.eye(4)[None], study.model.device)
        self.least_odds = min(study.odds, WORSE / 2) - WORSE
        """The log odds of presence below which a view shows something else."""
        self._presence, self._doubted = presence, False
        self._past = past and past[0]._recall(study.posterior, past[1], past[2])
        self.first = best_pose(self._model, self._with_past(study.posterior))[None]
        """(1,) the leading pose in the first view."""
        if past:
            self.first = fold(self.first, past[1].R[0], self._model.symmetry)
        self._fusion = Fusion(self._model, config, REPEATS)
        self._past = self._past and self._past.moved(self.first[0].inverse())
        self._take(self._with_past(self._fusion.add(study.posterior, self.first[0].inverse())))

    def rivals(self, pose: Poses, count: int) -> Poses:
        """The leader at `pose` (1,), and where that puts `count` of the other poses."""
        chances = self._fused.weights.sqrt()
        drawn = torch.multinomial(chances, count, True, generator=self._generator).unique()
        return pose.join(pose @ self._fused.poses[drawn])

    def resumed(self, study: Study, presence: float, pose: Poses) -> tuple["Memory", Poses]:
        """A copy with one more view, which is not doubted, and the correction that it gives."""
        memory = copy(self)
        memory._fusion, memory._doubted, memory._presence = copy(self._fusion), True, presence
        memory.least_odds = min(self.least_odds, study.odds - 1)
        return memory, memory.revise(study, pose, stayed=True, held=False).correction

    def revise(self, study: Study, pose: Poses, stayed: bool, held: bool) -> Revision:
        """Weigh a view in which the leader was at `pose` (1,). Raises `NotFound`.

        `stayed` says that the object is known not to have moved since the last view. If its pose
        has been `held` since, a correction within the noise is left out, as it would be jitter.
        """
        model, view, leader = self._model, study.posterior, pose[0]
        settled, on_arc = self._summit(view, leader)
        leader = leader if on_arc else settled
        absent = study.odds < self.least_odds
        if (absent or self._fusion.contradicts(view, leader.inverse())) and not self._doubted:
            self._doubted = True
            doubtful = replace(self.belief, confidence=self.belief.confidence / 2)
            return Revision(self._origin[0], doubtful, doubted=True)
        if absent:
            raise NotFound("What was followed no longer looks like it.")
        self._doubted = False
        if not stayed and (on_arc or self._summit(self._fused, self._origin[0])[1]):
            # Along an arc the follower is blind, so the earlier views may have slipped.
            self._fusion, self._past = Fusion(model, self._config, REPEATS), None
        fused = self._with_past(self._fusion.add(view, leader.inverse()))
        best = fold(best_pose(model, fused)[None], self._origin.R[0], model.symmetry)
        own, rival = nearness(model, self._origin.join(best), fused.poses) @ fused.weights
        if rival > TAKEOVER * own:
            leader, new_old = leader @ best[0], best[0].inverse()
            fused = fused.moved(new_old)
            self._past = self._past and self._past.moved(new_old)
            self._fusion.reframe(new_old)
        elif held and nearness(model, pose, leader[None]) > 0.7:
            leader = pose[0]
        self._presence = max(self._presence, float(torch.tensor(study.odds).sigmoid()))
        self._take(fused)
        return Revision(pose[0].inverse() @ leader, self.belief)

    def _recall(self, view: Posterior, last: Poses, undisturbed: bool) -> Posterior:
        """A new view's poses, each with the odds that its mode has for the last pose."""
        sure = min(self.belief.confidence, REMEMBERED[undisturbed])
        logs = -angles(last.R, view.poses.R, self._model.symmetry)[0] / TUMBLE
        # Whole modes are compared; within one, the view itself knows better.
        kin = nearness(self._model, view.poses, view.poses, 3) * view.weights
        logs = kin @ logs / kin.sum(1).clamp(min=1e-30) - logs[view.weights > 1e-4].max()
        return replace(view, weights=1 - sure + sure * logs.clamp(max=0).exp())

    def _with_past(self, posterior: Posterior) -> Posterior:
        if self._past is None:
            return posterior
        nearest = nearness(self._model, posterior.poses, self._past.poses, 6).argmax(1)
        weights = posterior.weights * self._past.weights[nearest]
        return replace(posterior, weights=weights / weights.sum())

    def _summit(self, posterior: Posterior, start: Poses) -> tuple[Poses, bool]:
        """The peak that `start` is on, or itself if it is on none, and whether that is an arc."""
        model, poses, weights = self._model, posterior.poses, posterior.weights
        around = float(nearness(model, start[None], poses, 3)[0] @ weights)
        if float(nearness(model, start[None], poses, 1.5)[0] @ weights) < 1e-3:
            return start, around > 0.3
        peak = local_mean(model, poses, weights, local_mean(model, poses, weights, start))
        return peak, float(nearness(model, peak[None], poses)[0] @ weights) < 0.6 * around

    def _take(self, fused: Posterior) -> None:
        self._fused = fused
        self.belief = summarise(
            self._model, fused, self._hypotheses, self._generator, self._origin[0], self._presence
        )
