"""One object through a stream: its leading pose, its state and its belief."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.study import Study
from se3flow_ros.errors import NotFound
from se3flow_ros.frames.poses import invert
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.tracking.follow import Follower, Hold
from se3flow_ros.tracking.looks import Looks
from se3flow_ros.tracking.memory import Memory, Revision
from se3flow_ros.tracking.motion import LONGEST_COAST, Motion
from se3flow_ros.tracking.report import Report, Shot, State
from se3flow_ros.tracking.schedule import Moment, Schedule
from se3flow_ros.tracking.stillness import Stillness

HALF_LIFE = 0.5
"""Seconds of occlusion that halve the confidence."""
WANDER = np.array([0.05] * 3 + [0.5] * 3)
"""Metres and radians a second by which a hidden object may stray from its prediction."""
HISTORY = 600
CALM = 3
"""Frames for which a fair hold is not doubted, after a wider look has found no better."""


class Track:
    """From the view in which an object is found until it is found anew."""

    def __init__(
        self, shot: Shot, study: Study, memory: Memory, pose: Poses, patience: float, seed: int
    ) -> None:
        model = self._model = study.model
        self.memory, self._belief, self._patience = memory, memory.belief, patience
        self._follower = Follower(model, torch.Generator(model.device).manual_seed(seed))
        self.looks = Looks.of(study)
        self.motion = Motion(shot.camera @ pose.numpy()[0], shot.stamp, model.diameter / 2)
        self._history: deque[tuple[float, np.ndarray]] = deque(maxlen=HISTORY)
        self.now: Moment
        """The latest frame in which it was measured."""
        nothing = np.zeros(shot.frame.depth.shape, bool)
        self._keep(shot, self._follower.place(shot.frame, nothing, pose, self.looks))
        self.schedule = Schedule(self.now)
        self.claimed: Shot | None = None
        """The latest shot that it has been brought up to."""
        self.taken = False
        """Whether it was lost because its place was seen to be empty."""
        self.guides = False
        """Whether it moved in the latest frame, and that was well seen."""
        self._attempt: Hold | None = None
        self._camera, self._calm = shot.camera, 0

    def follow(self, shot: Shot, claimed: np.ndarray, guide: "Track | None") -> bool:
        """Try the predicted pose. True if it holds as well as before; if not, call `catch`.

        If the camera has moved unannounced, this object has moved as the `guide` has.
        """
        self._attempt, self._camera, self.guides = None, shot.camera, False
        motion, last = self.motion, self.now
        tracking = self.state == State.TRACKING
        if tracking and not motion.moving and self._unchanged(shot, claimed):
            motion.pose = shot.camera @ last.hold.pose.numpy()[0]
            motion.rest(shot.stamp)
            self.now = Moment(shot, last.hold)
            self._history.append((shot.stamp, motion.pose))
            return True
        with suppress(NotFound):
            self._attempt = self._follower.follow(
                shot.frame,
                claimed,
                self._starts(shot, guide),
                self.looks,
                sticky=not motion.moving,
            )
        if (hold := self._attempt) is None or not tracking:
            return False
        self._calm -= 1
        if not (hold.as_firm_as(last.hold) or (self._calm >= 0 and hold.convinces)):
            return False
        self._accept(shot, hold)
        return True

    def catch(
        self, shot: Shot, claimed: np.ndarray, copies: list[np.ndarray], guide: "Track | None"
    ) -> None:
        """Look further, but not nearer to where other `copies` are expected, and pick a state."""
        hold, wider = self._attempt, None
        with suppress(NotFound):
            wider = self._follow_guide(shot, claimed, guide)
        with suppress(NotFound):
            if not (wider and wider.convinces):
                wider = self._follower.catch(shot.frame, claimed, self._starts(shot), self.looks)
            centre = (shot.camera @ wider.pose.numpy()[0])[:3, 3]
            own = math.dist(centre, self.motion.predict(shot.stamp)[:3, 3])
            wider = None if any(math.dist(centre, copy) < own for copy in copies) else wider
        if self._found_long_ago(shot):
            firm = [one for one in (hold, wider) if one and one.as_firm_as(self.now.hold)]
            if firm:
                self._accept(shot, max(firm, key=lambda one: one.firmness))
            else:
                self.lose("It has moved on since the frame in which it was found.")
            return
        least = hold.firmness + 0.08 if hold and hold.holds else 0.0
        if wider and wider.convinces and wider.firmness > least:
            self._accept(shot, wider)
        elif hold and hold.holds:
            self._calm = CALM
            self._accept(shot, hold)
        elif hold is None:
            self.lose("It is outside the image.")
        elif hold.covered < 0.4 or hold.empty > 0.25:
            self.taken = hold.empty > 0.25
            self.lose("It is not where it was, nor near there.")
        elif shot.stamp - self.motion.stamp > self._patience:
            self.lose("It has been hidden for too long.")
        else:
            self.state, self.reason = State.OCCLUDED, "Something stands in front of it."

    def rejoin(self, shot: Shot, claimed: np.ndarray, guide: "Track") -> None:
        """For a lost object: a camera that swings back shows it again, where `guide` implies."""
        recent = shot.stamp - self.motion.stamp < self._patience
        with suppress(NotFound):
            if recent and (hold := self._follow_guide(shot, claimed, guide)) and hold.convinces:
                self._doubt()
                self._accept(shot, hold)

    def claim(self, shot: Shot, owners: np.ndarray, number: int) -> None:
        """Write `number` on those of its pixels that `owners` (H, W) gives to no other object."""
        self.claimed = shot
        if self.state == State.TRACKING:
            self.now.hold.near.window.paint(self.now.hold.mask, owners, number)
            self._owned = owners, number

    def collides(self, other: "Track") -> bool:
        """Whether both have their centres in one place."""
        gap = math.dist(self.motion.pose[:3, 3], other.motion.pose[:3, 3])
        narrowest = (float(one._model.vertices.abs().amax(0).min()) for one in (self, other))
        return gap < min(narrowest) / 2

    def rebase(self, shot: Shot) -> None:
        """The camera's pose has just become known, or unknown."""
        pose = shot.camera @ invert(self._camera) @ self.motion.pose
        self.motion = Motion(pose, self.motion.stamp, self._model.diameter / 2)

    def glimpse(self, shot: Shot, claimed: np.ndarray) -> Hold | None:
        """For a lost object, something like it near its last place. A study must confirm it."""
        with suppress(NotFound):
            hold = self._follower.catch(shot.frame, claimed, self._starts(shot), self.looks)
            return hold if hold.convinces else None
        return None

    def lose(self, reason: str) -> None:
        """Nothing is reported of it until a new track replaces this one."""
        self.state, self.reason = State.LOST, reason
        self.motion.rest(self.motion.stamp)

    def due(self) -> bool:
        """Whether the present view is worth weighing."""
        moving, confidence = self.motion.moving, self._belief.confidence
        return self.state == State.TRACKING and self.schedule.due(self.now, moving, confidence)

    def revise(self, revision: Revision, looks: Looks) -> None:
        """Take in a weighed view, however many frames have passed."""
        self._belief = revision.belief
        if not revision.doubted:
            self.looks = replace(looks, palette=self.looks.palette)
        moved = revision.correction.numpy()
        self.motion.pose = self.motion.pose @ moved
        self._history = deque(((stamp, T @ moved) for stamp, T in self._history), HISTORY)
        self.now = self.now.corrected(revision.correction)
        self.schedule.finish(revision.correction, revision.doubted)

    def pose_at(self, stamp: float) -> np.ndarray | None:
        """(4, 4) in the world, if it was tracked at about that time."""
        for earlier, pose in reversed(self._history):
            if earlier <= stamp:
                return pose if stamp - earlier < 0.2 else None
        return None

    def report(self, shot: Shot, pending: bool) -> Report:
        """For the latest shot. `pending` says that a view is being weighed."""
        if self.state == State.LOST:
            return Report(self.state, reason=self.reason)
        if self.state == State.OCCLUDED:
            belief = self._belief.transformed(invert(shot.camera) @ self.motion.predict(shot.stamp))
            return Report(self.state, _aged(belief, shot.stamp - self.motion.stamp), self.reason)
        hold, belief, (owners, number) = self.now.hold, self._belief, self._owned
        waiting = (pending or self.due()) and not self.schedule.covers(self.now)
        if self.motion.moving:
            belief = replace(belief, confidence=belief.confidence * min(hold.shown / 0.4, 1.0))
        return Report(
            self.state,
            belief.transformed(invert(shot.camera) @ self.motion.pose),
            settled=shot.at_rest and not waiting,
            mask=lambda: owners == number,
        )

    def _unchanged(self, shot: Shot, claimed: np.ndarray) -> bool:
        if shot is not self.now.shot and not self._stillness.holds(shot.frame):
            return False
        window, mask = self.now.hold.near.window, self.now.hold.mask.numpy()
        return bool(
            2 * np.count_nonzero(window.read(claimed).numpy()[mask]) < np.count_nonzero(mask)
        )

    def _found_long_ago(self, shot: Shot) -> bool:
        """A search takes time, in which the object may have turned in any way."""
        return self.claimed is None and shot.stamp - self.motion.stamp > LONGEST_COAST

    def _starts(self, shot: Shot, guide: "Track | None" = None) -> Poses:
        motion = self.motion
        poses = [motion.predict(shot.stamp), motion.pose][: 1 + motion.moving]
        if shot.stamp - motion.stamp < LONGEST_COAST:
            poses[1:1] = self._carried(guide)
        return Poses.from_numpy(invert(shot.camera) @ np.array(poses), self._model.device)

    def _carried(self, guide: "Track | None") -> list[np.ndarray]:
        """Where it is if it has moved as `guide` has since it was last measured."""
        if guide is None or (then := guide.pose_at(self.motion.stamp)) is None:
            return []
        return [guide.motion.pose @ invert(then) @ self.motion.pose]

    def _follow_guide(self, shot: Shot, claimed: np.ndarray, guide: "Track | None") -> Hold | None:
        if not (poses := self._carried(guide)):
            return None
        start = Poses.from_numpy(invert(shot.camera) @ np.array(poses), self._model.device)
        return self._follower.follow(shot.frame, claimed, start, self.looks)

    def _doubt(self) -> None:
        self._belief = replace(self._belief, confidence=self._belief.confidence / 2)
        self.schedule.doubt()

    def _accept(self, shot: Shot, hold: Hold) -> None:
        pose, symmetry = hold.pose, self._model.symmetry
        if self._found_long_ago(shot):
            self._doubt()
        if len(symmetry.axes):
            # A round object does not turn about its axis.
            pose = fold(pose, self._starts(shot).R[-1], symmetry)
        self.motion.measure(shot.camera @ pose.numpy()[0], shot.stamp)
        self.guides = self.motion.moving and not (hold.loose or len(symmetry.axes))
        self.schedule.note(self.now, Moment(shot, hold), self.motion.moving)
        share = 0.1 * hold.shown if hold.convinces else 0.0
        self.looks = replace(self.looks, palette=self.looks.palette.blended(hold.palette, share))
        self._keep(shot, replace(hold, pose=pose))

    def _keep(self, shot: Shot, hold: Hold) -> None:
        self.state, self.reason, self.now = State.TRACKING, "", Moment(shot, hold)
        self._stillness = Stillness(hold.near.window, hold.mask, self.looks.noise)
        self._history.append((shot.stamp, self.motion.pose))


def _aged(belief: Belief, seconds: float) -> Belief:
    wander = np.diag((WANDER * seconds) ** 2)
    return replace(
        belief,
        modes=tuple(replace(mode, covariance=mode.covariance + wander) for mode in belief.modes),
        confidence=belief.confidence * 0.5 ** (seconds / HALF_LIFE),
        blur=(belief.blur[0] + WANDER[3] * seconds, belief.blur[1] + WANDER[0] * seconds),
    )
