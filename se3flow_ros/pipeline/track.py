"""From a stream of frames to each object's state and belief. Nodes and command line share it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from se3flow_ros.belief.fusion import FusionConfig
from se3flow_ros.errors import Code, NotFound, Se3FlowError
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.jobs import Jobs
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.recover import Recovery
from se3flow_ros.pipeline.settings import check_count
from se3flow_ros.pipeline.subject import Offer, Subject
from se3flow_ros.sensing.pixels import object_mask
from se3flow_ros.sensing.sam2 import Prompt, Segmenter
from se3flow_ros.tracking.report import Report, Shot, State
from se3flow_ros.tracking.track import Track


@dataclass(frozen=True)
class TrackConfig:
    """How objects are followed."""

    patience: float = 2.0
    """Seconds that an object may be hidden before it counts as lost."""

    def __post_init__(self) -> None:
        if not 0 <= self.patience < math.inf:
            raise Se3FlowError("The patience must be finite and not negative.")


class Tracker:
    """Call `update` with each frame. No two calls may overlap.

    With `background`, weighing a view, detection and SAM2 run on other threads, and `update` takes
    milliseconds. Without, it waits for them and no frame is missed.
    """

    def __init__(
        self,
        segmenter: Segmenter | None = None,
        config: TrackConfig = TrackConfig(),
        fusion: FusionConfig = FusionConfig(),
        background: bool = False,
        seed: int = 0,
    ) -> None:
        self.segmenter = segmenter
        self._config, self._fusion, self._seed = config, fusion, seed
        self._subjects: dict[str, Subject] = {}
        self._jobs = Jobs(background)
        self._recovery = Recovery(self._jobs, seed)
        self._last: tuple[float, bool] = (-math.inf, False)

    def add(self, name: str, estimator: Estimator) -> None:
        """Look for an object. Each copy of a mesh needs a name of its own."""
        if name in self._subjects:
            raise Se3FlowError(f"There is an object '{name}' already. Remove it first.")
        check_count(len(self._subjects) + 1)
        copies = (one for one in self._subjects.values() if _alike(one.estimator, estimator))
        detector = next((copy.detector for copy in copies), None) or Detector(estimator)
        subject = Subject(estimator, detector, self._fusion, self._config.patience, self._seed)
        self._subjects = {**self._subjects, name: subject}

    def remove(self, name: str) -> None:
        """Stop looking for an object."""
        gone = self._subject(name)
        self._subjects = {key: one for key, one in self._subjects.items() if one is not gone}
        self._recovery.start_over()

    def offer(self, name: str, shot: Shot, mask: np.ndarray, binding: bool = False) -> None:
        """Show the object in a recent or the next shot. A newer mask replaces one that waits.

        A `binding` mask that does not show the object ends its track.
        """
        self._subject(name).offer = Offer(shot, object_mask(np.asarray(mask)), binding)

    def await_mask(self, name: str, stamp: float) -> None:
        """A segmenter has appeared: give it a moment before searching for the object."""
        self._subject(name).await_mask(stamp)

    def unseen(self) -> list[str]:
        """The objects that have never been found."""
        return [name for name, one in self._tracked().items() if one.state == State.SEARCHING]

    def point(self, shot: Shot, prompt: Prompt) -> None:
        """Show an object without naming it. It goes to the name whose mesh explains it best."""
        prompt.corners(*shot.frame.depth.shape)
        if (segmenter := self.segmenter) is None:
            raise Se3FlowError("A click needs SAM2.", Code.NOT_READY)
        subjects = list(self._tracked().values())

        def job() -> Callable[[], None]:
            offer = Offer(shot, segmenter.mask(shot.frame.colour, prompt), False)
            kinds = {one.detector: one for one in subjects}
            best = max(kinds.values(), key=lambda one: one.odds(offer)).detector

            def take() -> None:
                copies = [one for one in subjects if one.detector is best]
                chosen = max(
                    copies, key=lambda one: (one.agrees(offer), one.state != State.TRACKING)
                )
                chosen.offer = offer

            return take

        if subjects and not self._jobs.busy(self):
            self._jobs.start(self, job, slow=True)

    def sample(self, name: str, shot: Shot, mask: np.ndarray) -> Report:
        """In place of tracking, an estimate from this mask alone, as for a category."""
        subject = self._subject(name)
        try:
            belief, subject.sampled = subject.estimator.estimate(shot.frame, mask), True
        except NotFound as error:
            return Report(State.LOST if subject.sampled else State.SEARCHING, reason=str(error))
        return Report(State.TRACKING, belief, settled=shot.at_rest, mask=lambda: mask)

    def complaint(self, name: str) -> str:
        """What was wrong with the last mask that was offered for the object, if anything."""
        return self._subject(name).complaint

    def update(self, shot: Shot) -> dict[str, Report]:
        """Each object's report for the next frame. Categories have none; see `sample`."""
        missing = any(one.state != State.TRACKING for one in self._tracked().values())
        with torch.inference_mode(), self._jobs.frame(urgent=missing):
            return self._update(shot)

    def close(self) -> None:
        """End the background's threads."""
        self._jobs.close()

    def _update(self, shot: Shot) -> dict[str, Report]:
        subjects, placed = self._tracked(), shot.T_world_camera is not None
        if shot.stamp < self._last[0]:
            for subject in subjects.values():
                subject.restart()
            self._recovery.start_over()
        elif placed != self._last[1]:
            for track in (one.track for one in subjects.values() if one.track):
                track.rebase(shot)
        self._last = shot.stamp, placed

        owners = self._advance(list(subjects.values()), shot)
        for number, subject in enumerate(subjects.values(), 1):
            if subject.offer or (subject.track and subject.track.due()):
                subject.work(self._jobs, (owners > 0) & (owners != number), self.segmenter)
        owners = self._advance(list(subjects.values()), shot, owners)
        self._recovery.search(list(subjects.values()), shot, owners, self.segmenter)
        self._advance(list(subjects.values()), shot, owners)
        return {name: subject.report(shot, self._jobs) for name, subject in subjects.items()}

    def _advance(
        self, subjects: list[Subject], shot: Shot, owners: np.ndarray | None = None
    ) -> np.ndarray:
        """Bring every track up to this shot. Returns (H, W) which object has each pixel, from 1.

        Objects that are where they were expected claim their pixels before the others look around.
        """
        owners = np.zeros(shot.frame.depth.shape, np.uint8) if owners is None else owners
        behind = [
            (number, subject, subject.track)
            for number, subject in enumerate(subjects, 1)
            if subject.track and subject.state != State.LOST and subject.track.claimed is not shot
        ]
        # The largest first: if the camera has moved unannounced, they tell the rest how.
        behind.sort(key=lambda entry: (entry[2].claimed is None, -entry[2].now.hold.pixels))
        for number, subject, track in behind:
            if track.claimed is None:
                self._make_way(subjects, subject, track, owners)
                owners[owners == number] = 0
        strays, guide = [], None
        for number, subject, track in behind:
            if track is not subject.track:
                continue
            if track.follow(shot, owners, guide):
                track.claim(shot, owners, number)
                guide = guide or (track if track.guides else None)
            else:
                strays.append((number, subject, track))
        for number, subject, track in strays:
            copies = [
                other.motion.predict(shot.stamp)[:3, 3]
                for _, one, other in strays
                if one is not subject and one.detector is subject.detector
            ]
            track.catch(shot, owners, copies, guide)
            track.claim(shot, owners, number)
            guide = guide or (track if track.guides else None)
        for number, subject in enumerate(subjects, 1):
            lost = subject.track if subject.state == State.LOST else None
            if guide and lost and lost.claimed is not shot and subject.wanted(shot.stamp):
                lost.rejoin(shot, owners, guide)
                lost.claim(shot, owners, number)
        return owners

    @staticmethod
    def _make_way(subjects: list[Subject], new: Subject, track: Track, owners: np.ndarray) -> None:
        """A name that was shown an object takes it from the name that had it."""
        for number, one in enumerate(subjects, 1):
            old = one.track if one is not new and one.state == State.TRACKING else None
            if old and old.claimed and old.collides(track):
                one.track = None
                owners[owners == number] = 0

    def _tracked(self) -> dict[str, Subject]:
        subjects = self._subjects.items()
        return {name: one for name, one in subjects if not one.estimator.model.category}

    def _subject(self, name: str) -> Subject:
        if name not in self._subjects:
            raise Se3FlowError(f"'{name}' is not one of the objects: {', '.join(self._subjects)}.")
        return self._subjects[name]


def _alike(first: Estimator, second: Estimator) -> bool:
    same_shape = first.model.fingerprint == second.model.fingerprint
    return same_shape and torch.equal(first.model.colours, second.model.colours)
