"""When a tracked object's view is worth weighing in full."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from se3flow_ros.belief.fusion import SAME_VIEW
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.tracking.follow import Hold
from se3flow_ros.tracking.report import Shot

SURE = 0.9
NEW_VIEW = (math.radians(8), math.radians(20))
"""The turn of the object against the camera that makes a new view, when unsure and when sure."""
FAR_VIEW = math.radians(30)
"""The turn after which a segmenter is asked for a mask of its own."""
RECHECK = (0.25, 0.5)
"""Seconds between looks at a changing image that may hide a turn, when unsure and when sure."""
SAME_PLACE = 0.025
"""Metres that hand-eye error may move an object between two views."""


@dataclass(frozen=True)
class Moment:
    """A hold, and the shot that it is on."""

    shot: Shot
    hold: Hold

    def angle_to(self, other: Moment) -> float:
        """Between the directions from which the camera sees the object."""
        return math.acos(max(min(float(self.hold.eye @ other.hold.eye), 1), -1))

    def corrected(self, correction: Poses) -> Moment:
        """For a new leading pose."""
        return Moment(self.shot, replace(self.hold, pose=self.hold.pose @ correction))


@dataclass(frozen=True)
class Task:
    """A view to weigh, and what has happened since the last."""

    moment: Moment
    stayed: bool
    """The object is known not to have moved in the world."""
    held: bool
    """Its pose in the image has not changed."""
    far: bool
    """It rests in a view far from any that a segmenter has seen."""


class Schedule:
    """Starts from the view in which the object was found."""

    def __init__(self, first: Moment) -> None:
        self._started = self._finished = self._segmented = first
        self._moved = self._changed = self._disturbed = self._doubted = False

    def note(self, before: Moment, now: Moment, moving: bool) -> None:
        """The object's pixels have changed."""
        self._changed = True
        self._disturbed |= bool(np.abs(now.shot.camera - before.shot.camera).max() < 1e-4)
        self._moved |= moving or not now.shot.at_rest

    def doubt(self) -> None:
        """Weigh the next view, whatever it is."""
        self._doubted = True

    def due(self, now: Moment, moving: bool, confidence: float) -> bool:
        """Whether this view may say something that those weighed so far did not."""
        then, sure = self._started, confidence > SURE
        if self._doubted or now.hold.shown > then.hold.shown + 0.15:
            return now.shot is not then.shot
        turn = now.angle_to(then)
        # Less of the same view cannot say more.
        if now.hold.shown < 0.8 * then.hold.shown and turn < NEW_VIEW[1]:
            return False
        overdue = self._changed and now.shot.stamp > then.shot.stamp + RECHECK[sure]
        return (
            turn > NEW_VIEW[sure]
            or now.hold.empty > then.hold.empty + 0.05
            or (self._moved and now.shot.at_rest and not moving)
            or (overdue and (now.hold.loose or not sure))
        )

    def covers(self, now: Moment) -> bool:
        """Whether a view from here, at rest, has been weighed."""
        last = self._finished
        return last.shot.at_rest and not self._doubted and now.angle_to(last) < SAME_VIEW

    def start(self, now: Moment, moving: bool) -> Task:
        """This view is about to be weighed."""
        then, resting = self._started, now.shot.at_rest and not moving
        here, there = (one.shot.camera @ one.hold.pose.numpy()[0] for one in (now, then))
        near = math.dist(here[:3, 3], there[:3, 3]) < SAME_PLACE or not now.shot.at_rest
        task = Task(
            now,
            stayed=now.shot.T_world_camera is not None and near and not self._disturbed,
            held=torch.allclose(now.hold.pose.R, then.hold.pose.R, atol=1e-4),
            far=resting and now.angle_to(self._segmented) > FAR_VIEW,
        )
        self._started, self._segmented = now, now if task.far else self._segmented
        self._moved, self._changed = not resting, False
        self._disturbed = self._doubted = False
        return task

    def finish(self, correction: Poses, doubted: bool) -> None:
        """The view has been weighed, or set aside as `doubted`."""
        self._doubted, finished = doubted, self._finished if doubted else self._started
        self._started, self._finished, self._segmented = (
            moment.corrected(correction) for moment in (self._started, finished, self._segmented)
        )
