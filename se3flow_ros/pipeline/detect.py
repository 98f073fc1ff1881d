"""From a frame alone to the places where an object is: propose, rank, and test the poses."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.study import Study
from se3flow_ros.belief.summary import summarise
from se3flow_ros.detection.checks import embedding, resemblance
from se3flow_ros.detection.proposals import Proposal, Proposals
from se3flow_ros.detection.templates import Templates
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.observation import observe
from se3flow_ros.sensing.sam2 import Segmenter
from se3flow_ros.tracking.follow import Follower, Hold, Looks
from se3flow_ros.tracking.silhouette import observe_at

TRIED = 4
"""Proposals of each kind that are tested, beyond the number of copies."""
LEAST_SHOWN = 0.25
HOPELESS = -10.0
"""The log odds of presence below which a proposal is not worth a second look."""
SLIVER = 0.135
"""The share of its surface below which a view says little: some part of most things fits it."""
FOUND = 0.5
"""The log odds that a finding needs. An absent object has ten proposals' chances to pass."""
CLEAR = 4.0
"""The log odds of a finding that ends the search."""
WITH_COLOUR = (-14.37, 0.18, 0.51, -3.1, 5.53, 9.79, 5.92, -5.04)
WITHOUT_COLOUR = (-8.88, -0.12, 0.94, 4.04, -1.76, 4.12, 2.94, -8.74)
"""A logistic regression on `Finding.signs`, from `benchmarks/fit_detection.py`."""
UNSHOWN = "A category has no mesh to search for. Show the object by a point, a box or a mask."
NOWHERE = "No region of the frame has its size, shape and colours."


@dataclass(frozen=True)
class Finding:
    """A proposal after its test."""

    study: Study
    """With the mask that its best pose implies."""
    hold: Hold
    signs: tuple[float, ...]
    odds: float
    """The log odds that it is the object."""

    @property
    def chance(self) -> float:
        """That it is the object."""
        return 1 / (1 + math.exp(-self.odds))

    @cached_property
    def mask(self) -> np.ndarray:
        """At the frame's size."""
        return self.hold.near.window.enlarged(self.hold.mask)

    def overlaps(self, mask: np.ndarray) -> bool:
        """Whether both would claim much the same pixels."""
        return bool((self.mask & mask).sum() > 0.3 * min(self.mask.sum(), mask.sum()))


class Detector:
    """Finds one prepared object with no prompt."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def estimate(
        self, frame: Frame, segmenter: Segmenter | None = None, seed: int = 0
    ) -> tuple[Belief, np.ndarray]:
        """The belief of the likeliest instance, and its mask. Raises `NotFound`."""
        if self._estimator.model.category:
            raise Se3FlowError(UNSHOWN)
        nothing = np.zeros(frame.depth.shape, bool)
        proposals = Proposals(frame, nothing, self._estimator.dino, segmenter)
        if not (findings := self.find(proposals, seed=seed)):
            raise NotFound(f"{NOWHERE} Check the depth scale, or show it by a box or a mask.")
        return self.belief(findings[0], seed), findings[0].mask

    def belief(self, finding: Finding, seed: int = 0) -> Belief:
        """In the optical frame."""
        model, config = self._estimator.model, self._estimator.config
        if config.selection != "belief":
            return self._estimator.estimate(finding.hold.near.window.frame, finding.mask, seed)
        generator, posterior = self._generator(seed), finding.study.posterior
        return summarise(model, posterior, config.hypotheses, generator, presence=finding.chance)

    @torch.no_grad()
    def find(
        self, proposals: Proposals, count: int = 1, thorough: bool = True, seed: int = 0
    ) -> list[Finding]:
        """Up to `count` instances, the likeliest first. SAM2 is asked only if `thorough`."""
        findings: list[Finding] = []
        for finding in self.trials(proposals, count, thorough, seed, findings):
            findings[:] = apart([*findings, finding])
            if sum(one.odds > CLEAR for one in findings) >= count:
                break
        return [finding for finding in findings if finding.odds > FOUND][:count]

    def trials(
        self, proposals: Proposals, count: int, thorough: bool, seed: int, known: list[Finding]
    ) -> Iterator[Finding]:
        """The best-ranked clusters, then SAM2's segments. Those that `known` explains are left."""
        model, generator = self._estimator.model, self._generator(seed)
        for kind in ("clusters", "segments")[: 1 + thorough]:
            if not (suited := [one for one in getattr(proposals, kind) if one.suits(model)]):
                continue
            similarities = self._templates.similarities(proposals.descriptions(suited))
            for index in similarities.argsort(descending=True)[: TRIED + count].tolist():
                proposal, similarity = suited[index], float(similarities[index])
                if not any(one.odds > CLEAR and one.overlaps(proposal.mask()) for one in known):
                    with suppress(NotFound):
                        yield self._test(proposals, proposal, similarity, generator)

    @torch.no_grad()
    def recognise(
        self, proposals: Proposals, looks: Looks, least: float, hints: list[np.ndarray], count: int
    ) -> list[Finding]:
        """Instances that look as the object did, and whose log odds of presence reach `least`.

        `hints` are masks to try first.
        """
        model, generator = self._estimator.model, self._generator(0)

        def masks() -> Iterator[np.ndarray]:
            yield from hints
            regions = proposals.coloured(looks.palette) + proposals.clusters
            suited = [proposal for proposal in regions if proposal.suits(model)]
            ranks = np.array([proposals.likeness(one, looks.palette) for one in suited])
            for index in np.argsort(-ranks)[: min((ranks > 0.6).sum(), 1 + count)]:
                yield suited[index].mask()

        findings: list[Finding] = []
        for mask in masks():
            with suppress(NotFound):
                _, study, hold = self._look_twice(proposals, mask, looks, generator)
                if study.odds > least and hold.convinces:
                    odds = CLEAR + (study.odds - least) / 4
                    findings = apart([*findings, Finding(study, hold, (), odds)])
            if sum(one.study.odds > CLEAR for one in findings) >= count:
                break
        return findings

    @cached_property
    def _templates(self) -> Templates:
        return Templates(self._estimator.model, self._estimator.dino)

    def _test(
        self,
        proposals: Proposals,
        proposal: Proposal,
        similarity: float,
        generator: torch.Generator,
    ) -> Finding:
        first, study, hold = self._look_twice(proposals, proposal.mask(), None, generator)
        signs = (
            1.0,
            first.odds,
            study.odds,
            similarity,
            *resemblance(study, self._estimator.dino),
            hold.shown,
            embedding(study.model, hold, study.found.noise),
        )
        weights = WITH_COLOUR if study.model.has_colour else WITHOUT_COLOUR
        meagre = min(math.log(study.evidence.area / study.model.area / SLIVER), 0.0)
        return Finding(study, hold, signs, float(np.dot(weights, signs)) + 4 * meagre)

    def _look_twice(
        self,
        proposals: Proposals,
        mask: np.ndarray,
        looks: Looks | None,
        generator: torch.Generator,
    ) -> tuple[Study, Study, Hold]:
        """A proposal often misses a part or spills over: its best pose gives a better mask."""
        estimator, frame, claimed = self._estimator, proposals.frame, proposals.claimed
        model = estimator.model
        first = estimator.study(observe(frame, mask, model.diameter), generator)
        if first.odds < HOPELESS:
            raise NotFound(NOWHERE)
        looks = looks or Looks.of(first)
        seen = observe_at(model, frame, claimed, first.fittest, looks, generator)
        study = estimator.study(seen, generator, first.leaders(16))
        hold = Follower(model, generator).place(frame, claimed, study.fittest, looks)
        if hold.shown < LEAST_SHOWN:
            raise NotFound(NOWHERE)
        return first, study, hold

    def _generator(self, seed: int) -> torch.Generator:
        return torch.Generator(self._estimator.model.device).manual_seed(seed)


def apart(findings: list[Finding]) -> list[Finding]:
    """The likeliest first, without those that overlap a likelier one."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda one: -one.odds):
        if not any(finding.overlaps(other.mask) for other in kept):
            kept.append(finding)
    return kept
