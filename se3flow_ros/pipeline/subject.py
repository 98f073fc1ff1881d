"""One named object of a scene: its track, the masks given for it, and the weighing of its views."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from se3flow_ros.belief.fusion import FusionConfig
from se3flow_ros.belief.residuals import distances
from se3flow_ros.belief.study import Study
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.frames.poses import invert
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.jobs import Jobs
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.observation import Observation, observe
from se3flow_ros.sensing.sam2 import Prompt, Segmenter
from se3flow_ros.tracking.looks import Looks
from se3flow_ros.tracking.memory import Memory
from se3flow_ros.tracking.report import Report, Shot, State
from se3flow_ros.tracking.schedule import SAME_PLACE, Moment, Task
from se3flow_ros.tracking.silhouette import observe_at
from se3flow_ros.tracking.track import Track

COMPLAINT_SECONDS = 10.0
AUTHORITY = 2.0
"""Seconds after a binding mask in which nothing else may say where the object is."""
RIVALS = 24


@dataclass(frozen=True)
class Offer:
    """A mask from outside."""

    shot: Shot
    mask: np.ndarray
    binding: bool
    """If it does not show the object, the object is not there."""


class Subject:
    """Its methods are for the tracker's thread; those that say so run as jobs."""

    def __init__(
        self,
        estimator: Estimator,
        detector: Detector,
        fusion: FusionConfig,
        patience: float,
        seed: int,
    ) -> None:
        self.estimator, self.detector = estimator, detector
        self._fusion, self._patience, self._seed = fusion, patience, seed
        self.track: Track | None = None
        self.offer: Offer | None = None
        self.reason = "It has not been found yet."
        self.complaint = ""
        """What was wrong with the last mask that was given for it."""
        self.sampled = False
        """Whether `Tracker.sample` has ever found it."""
        self._bound_until, self._offered, self._trying = -math.inf, -math.inf, False
        self._generator = torch.Generator(estimator.model.device).manual_seed(seed)

    @property
    def state(self) -> State:
        """As of the latest frame."""
        return self.track.state if self.track else State.SEARCHING

    def wanted(self, stamp: float) -> bool:
        """Whether to look for it in the whole frame."""
        shown = self.offer is not None or self._trying or stamp <= self._bound_until
        return self.state != State.TRACKING and not shown

    def await_mask(self, stamp: float) -> None:
        """See `Tracker`."""
        if self._bound_until == -math.inf:
            self._bound_until = stamp + AUTHORITY

    def odds(self, offer: Offer) -> float:
        """A job: the log odds that a mask shows this object."""
        with suppress(NotFound):
            return self._study(offer).odds
        return -math.inf

    def restart(self) -> None:
        """Forget all, as when time jumps back."""
        self.track, self._bound_until = None, -math.inf

    def report(self, shot: Shot, jobs: Jobs) -> Report:
        """For the latest shot."""
        if abs(shot.stamp - self._offered) > COMPLAINT_SECONDS:
            self.complaint = ""
        if self.track is None:
            return Report(State.SEARCHING, reason=self.reason)
        return self.track.report(shot, pending=jobs.busy(self))

    def work(self, jobs: Jobs, claimed: np.ndarray, segmenter: Segmenter | None) -> None:
        """Start what is due. `claimed` are the other objects' pixels in the latest frame."""
        if jobs.busy(self):
            return
        offer, self.offer, track = self.offer, None, self.track
        if offer and offer.binding:
            self._bound_until = offer.shot.stamp + AUTHORITY
        if offer and not self.agrees(offer):
            self._trying, self._offered = True, offer.shot.stamp
            jobs.start(self, lambda: self._try(offer))
        elif track and track.due():
            task, looks = track.schedule.start(track.now, track.motion.moving), track.looks
            asked = segmenter if task.far and task.moment.shot.stamp > self._bound_until else None
            jobs.start(
                self, lambda: self._weigh(track, task, looks, claimed, asked), asked is not None
            )

    def begin(self, shot: Shot, study: Study, presence: float) -> Track:
        """A job: a track that starts from this view."""
        model, past = self.estimator.model, None
        if (old := self.track) is not None:
            last = Poses.from_numpy((invert(shot.camera) @ old.motion.pose)[None], model.device)
            gap = float((study.fittest.p - last.p).norm())
            past = old.memory, last, gap < 0.3 * model.diameter and not old.taken
            if shot.T_world_camera is not None and gap < SAME_PLACE and not old.taken:
                # It only left the picture, so the earlier views still count.
                memory, correction = old.memory.resumed(study, presence, last)
                return Track(shot, study, memory, last @ correction, self._patience, self._seed)
        fusion = FusionConfig(0, 0, 0) if shot.T_world_camera is None else self._fusion
        generator = torch.Generator(model.device).manual_seed(self._seed)
        memory = Memory(study, presence, past, fusion, self.estimator.config.hypotheses, generator)
        return Track(shot, study, memory, memory.first, self._patience, self._seed)

    def agrees(self, offer: Offer) -> bool:
        """Whether the mask shows what is tracked already, and so holds nothing new."""
        if self.track is None or self.state != State.TRACKING:
            return False
        model, pose = self.estimator.model, self.track.pose_at(offer.shot.stamp)
        if pose is None:
            return False
        with suppress(Se3FlowError):
            images = observe(offer.shot.frame, offer.mask, model.diameter).images
            points = images.sample_cloud(128, model.diameter, self._generator)[0][0]
            poses = Poses.from_numpy((invert(offer.shot.camera) @ pose)[None], model.device)
            if distances(model, poses, points).median() < 3 * self.track.looks.noise:
                self.complaint = ""
                return True
        return False

    def _study(self, offer: Offer) -> Study:
        model = self.estimator.model
        seen = observe(offer.shot.frame, offer.mask, model.diameter)
        return self.estimator.study(seen, self._generator)

    def _try(self, offer: Offer) -> Callable[[], None]:
        """A job: start anew from a mask."""
        track, complaint = None, ""
        try:
            study = self._study(offer)
            track = self.begin(offer.shot, study, study.presence())
        except Se3FlowError as error:
            complaint = str(error)

        def take() -> None:
            self.track, self.complaint = track or self.track, complaint
            self.reason, self._trying = complaint or self.reason, False
            if complaint and offer.binding and self.track:
                self.track.lose(complaint)

        return take

    def _weigh(
        self,
        track: Track,
        task: Task,
        looks: Looks,
        claimed: np.ndarray,
        segmenter: Segmenter | None,
    ) -> Callable[[], None]:
        """A job: the flow's step and the rivals, refined and weighed against a new view."""
        moment = task.moment
        model, frame, pose = self.estimator.model, moment.shot.frame, moment.hold.pose
        try:
            seen = segmenter and self._segmented(segmenter, track, moment, claimed)
            seen = seen or observe_at(model, frame, claimed, pose, looks, self._generator)
        except NotFound:
            return lambda: None
        study = self.estimator.study(seen, self._generator, track.memory.rivals(pose, RIVALS))
        try:
            revision = track.memory.revise(study, pose, task.stayed, task.held)
        except NotFound as error:
            reason = str(error)
            return lambda: track.lose(reason)
        return lambda: track.revise(revision, Looks.of(study))

    def _segmented(
        self, segmenter: Segmenter, track: Track, moment: Moment, claimed: np.ndarray
    ) -> Observation | None:
        """SAM2's mask for a box around the projected belief, unless it is of something else."""
        model, frame, hold = self.estimator.model, moment.shot.frame, moment.hold
        points = track.memory.rivals(hold.pose, RIVALS).apply(model.vertices).flatten(0, 1)
        pixels = points.cpu().numpy() @ frame.intrinsics.K.T
        pixels = frame.intrinsics.distort(pixels[:, :2] / pixels[:, 2:].clip(1e-3))
        box = Prompt((*pixels.min(0).tolist(), *pixels.max(0).tolist()))
        try:
            mask = segmenter.mask(frame.colour, box) & ~claimed
        except Se3FlowError:
            return None
        predicted = hold.near.window.enlarged(hold.mask)
        if (mask & predicted).sum() < 0.7 * (mask | predicted).sum():
            return None
        return observe(frame, mask, model.diameter)
