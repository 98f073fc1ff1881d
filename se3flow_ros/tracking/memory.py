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
from se3flow_ros.geometry.symmetry import fold

TAKEOVER = 2.0
"""How many times the leader's mass a rival needs to take its place, so that ties do not flip."""
FORGETTING = 0.15
"""The odds of any other rotation, against the last one, for an object that is found again."""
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
    """Starts from one view. `last` (1,) is where the object was before it was lost."""

    def __init__(
        self,
        study: Study,
        presence: float,
        last: Poses | None,
        config: FusionConfig,
        hypotheses: int,
        generator: torch.Generator,
    ) -> None:
        self._model, self._config = study.model, config
        self._hypotheses, self._generator = hypotheses, generator
        self._origin = Poses.from_numpy(np.eye(4)[None], study.model.device)
        self.least_odds = min(study.odds, WORSE / 2) - WORSE
        """The log odds of presence below which a view shows something else."""
        self._presence, self._doubted, view = presence, False, study.posterior
        if last is not None:
            turned = Poses(last.R, view.weights[None] @ view.poses.p)
            weights = view.weights * (FORGETTING + nearness(self._model, turned, view.poses, 4)[0])
            view = replace(view, weights=weights / weights.sum())
        self.first = best_pose(self._model, view)[None]
        """(1,) the leading pose in the first view."""
        if last is not None:
            self.first = fold(self.first, last.R[0], self._model.symmetry)
        self._fusion = Fusion(self._model, config)
        self._take(self._fusion.add(view, self.first[0].inverse()))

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
        return memory, memory.revise(study, pose, stayed=True).correction

    def revise(self, study: Study, pose: Poses, stayed: bool) -> Revision:
        """Weigh a view in which the leader was at `pose` (1,). Raises `NotFound`.

        `stayed` says that the object is known not to have moved since the last view.
        """
        model, view, leader = self._model, study.posterior, pose[0]
        near, around = (
            float(nearness(model, pose, view.poses, width)[0] @ view.weights) for width in (1, 3)
        )
        if pinned := near > 0.6 * around > 1e-6:
            leader = local_mean(model, view.poses, view.weights, leader)
        absent = study.odds < self.least_odds
        if (absent or self._fusion.contradicts(view, leader.inverse())) and not self._doubted:
            self._doubted = True
            doubtful = replace(self.belief, confidence=self.belief.confidence / 2)
            return Revision(self._origin[0], doubtful, doubted=True)
        if absent:
            raise NotFound("What was followed no longer looks like it.")
        self._doubted = False
        if not (pinned or stayed) and around > 0.3:
            # Along an arc the follower is blind, so the earlier views may have slipped.
            self._fusion = Fusion(model, self._config)
        fused = self._fusion.add(view, leader.inverse())
        best = fold(best_pose(model, fused)[None], self._origin.R[0], model.symmetry)
        masses = nearness(model, self._origin.join(best), fused.poses) @ fused.weights
        if masses[1] > TAKEOVER * masses[0]:
            leader, fused = leader @ best[0], self._fusion.reframe(best[0].inverse())
        self._presence = max(self._presence, float(torch.tensor(study.odds).sigmoid()))
        self._take(fused)
        return Revision(pose[0].inverse() @ leader, self.belief)

    def _take(self, fused: Posterior) -> None:
        self._fused = fused
        self.belief = summarise(
            self._model, fused, self._hypotheses, self._generator, self._origin[0], self._presence
        )
