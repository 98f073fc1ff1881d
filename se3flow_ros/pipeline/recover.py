"""Looking in the whole frame for the objects that are not tracked, and naming what is found."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from se3flow_ros.detection.proposals import Proposals
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.pipeline.detect import NOWHERE, Finding, apart
from se3flow_ros.pipeline.jobs import Jobs
from se3flow_ros.pipeline.subject import Subject
from se3flow_ros.sensing.sam2 import Segmenter
from se3flow_ros.tracking.report import Shot, State
from se3flow_ros.tracking.track import Track

PAUSES = (0.0, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0)
"""Seconds before each further thorough search, while the scene keeps changing."""
RETRY = 20.0
"""Seconds after which a scene that looks the same is searched again."""
BEHIND = 1.5
"""Diameters from its prediction within which an occluded object may come out. Further off, what
is found may be another copy."""
ELSEWHERE = 2.5
"""The log odds that a finding further off needs, if the object was never seen to leave."""
NEVER_SEEN = 100.0


@dataclass(frozen=True)
class _Attempt:
    stamp: float
    thumbnail: np.ndarray
    subjects: frozenset[Subject]


class Recovery:
    """A quick search knows an object by the colours it had. A thorough one starts from its mesh."""

    def __init__(self, jobs: Jobs, seed: int) -> None:
        self._jobs, self._seed = jobs, seed
        self._last: dict[bool, _Attempt] = {}
        self._failures = 0

    def start_over(self) -> None:
        """Earlier failures no longer say that a search is in vain."""
        self._failures, self._last = 0, {}

    def search(
        self, subjects: list[Subject], shot: Shot, owners: np.ndarray, segmenter: Segmenter | None
    ) -> None:
        """Start the searches that are due. `owners` (H, W) is 0 where no object is tracked."""
        if not (missing := [one for one in subjects if one.wanted(shot.stamp)]):
            self.start_over()
            return
        thumbnail = _thumbnail(shot, claimed := owners > 0)
        if not thumbnail[..., 3].any():
            return
        proposals = Proposals(shot.frame, claimed, missing[0].estimator.dino, segmenter)
        for thorough in (False, True):
            states = (State.LOST, State.SEARCHING if thorough else State.OCCLUDED)
            sought = [one for one in missing if one.state in states]
            attempt = _Attempt(shot.stamp, thumbnail, frozenset(sought))
            if sought and not self._jobs.busy((self, thorough)) and self._due(attempt, thorough):
                self._last[thorough] = attempt
                self._failures += thorough
                job = _Search(subjects, sought, shot, proposals, thorough, self._seed)
                self._jobs.start((self, thorough), job.run, slow=thorough)

    def _due(self, attempt: _Attempt, thorough: bool) -> bool:
        last = self._last.get(thorough)
        if last is None or not attempt.subjects <= last.subjects:
            return True
        waited = attempt.stamp - last.stamp
        if thorough and waited < PAUSES[min(self._failures, len(PAUSES) - 1)]:
            return False
        if waited > RETRY or attempt.thumbnail.shape != last.thumbnail.shape:
            return True
        # Noise alone can spoil a search, so the first few are made whatever the scene does.
        changed = (np.abs(attempt.thumbnail - last.thumbnail) > 0.12).any(-1).sum() > 2
        return bool(changed) or self._failures < 3


class _Search:
    """One job."""

    def __init__(
        self,
        everyone: list[Subject],
        sought: list[Subject],
        shot: Shot,
        proposals: Proposals,
        thorough: bool,
        seed: int,
    ) -> None:
        self._everyone, self._shot, self._proposals = everyone, shot, proposals
        self._thorough, self._seed = thorough, seed
        self._tracks = {subject: subject.track for subject in sought}

    def run(self) -> Callable[[], None]:
        """Find, name, and prepare the new tracks."""
        copies = defaultdict(list)
        for subject in self._tracks:
            copies[subject.detector].append(subject)
        try:
            found = [(group, self._find(group)) for group in copies.values()]
        except Se3FlowError as error:
            reason = str(error)
            return lambda: self._take({}, reason)
        kept = apart([finding for _, findings in found for finding in findings])
        started = {}
        for group, findings in found:
            findings = [finding for finding in findings if any(finding is one for one in kept)]
            gaps = np.reshape([self._gap(a, b) for a in group for b in findings], (len(group), -1))
            for row, column in zip(*linear_sum_assignment(gaps**2), strict=True):
                subject, finding = group[row], findings[column]
                if gaps[row, column] < BEHIND or self._may_have_left(subject, finding):
                    started[subject] = subject.begin(self._shot, finding.study, finding.chance)
        return lambda: self._take(started, NOWHERE)

    def _find(self, copies: list[Subject]) -> list[Finding]:
        detector, proposals = copies[0].detector, self._proposals
        tracks = [track for subject in copies if (track := self._tracks[subject])]
        if self._thorough:
            return detector.find(proposals, len(copies), seed=self._seed)
        glimpses = [track.glimpse(self._shot, proposals.claimed) for track in tracks]
        hints = [hold.near.window.enlarged(hold.mask) for hold in glimpses if hold]
        looks, least = tracks[0].looks, tracks[0].memory.least_odds
        return detector.recognise(proposals, looks, least, hints, len(copies))

    def _may_have_left(self, subject: Subject, finding: Finding) -> bool:
        track = self._tracks[subject]
        unsure = track is not None and not track.taken and finding.odds < ELSEWHERE
        return subject.state != State.OCCLUDED and not unsure

    def _gap(self, subject: Subject, finding: Finding) -> float:
        """Diameters from where the object was last."""
        if (track := self._tracks[subject]) is None:
            # The earlier name takes the likelier finding.
            return NEVER_SEEN + (1 + self._everyone.index(subject)) * finding.chance
        pose = self._shot.camera @ finding.study.fittest.numpy()[0]
        return math.dist(pose[:3, 3], track.motion.pose[:3, 3]) / finding.study.model.diameter

    def _take(self, started: dict[Subject, Track], reason: str) -> None:
        for subject, old in self._tracks.items():
            if subject.track is not old or not subject.wanted(self._shot.stamp):
                continue
            track = started.get(subject)
            others = [one.track for one in self._everyone if one.state == State.TRACKING]
            if track and not any(other and other.collides(track) for other in others):
                subject.track, subject.complaint = track, ""
            elif not subject.complaint:
                subject.reason = reason


def _thumbnail(shot: Shot, claimed: np.ndarray) -> np.ndarray:
    """About (30, 40, 4) of colour and depth, blind to the objects that are tracked."""
    frame, step = shot.frame, max(1, shot.frame.depth.shape[1] // 160)
    depth = np.nan_to_num(frame.depth[::step, ::step], posinf=0.0).clip(0, 1)
    layers = np.dstack([frame.colour[::step, ::step] / np.float32(255), depth / 2])
    rows, columns = len(layers) // 4, layers.shape[1] // 4
    layers[claimed[::step, ::step]] = 0
    return np.asarray(
        layers[: 4 * rows, : 4 * columns].reshape(rows, 4, columns, 4, 4).mean((1, 3))
    )
