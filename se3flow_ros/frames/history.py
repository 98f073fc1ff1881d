"""A tree of transforms over time, fed from `/tf` or from anything else."""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import interpolate, invert

LATENCY = 0.15
"""Seconds before its stamp at which an image may have been exposed."""
STILL = 0.002
"""Metres, and radians."""


@dataclass
class _Link:
    parent: str
    static: bool
    stamps: list[float] = field(default_factory=list)
    poses: list[np.ndarray] = field(default_factory=list)


class TransformHistory:
    """Interpolates between stamps and never extrapolates."""

    def __init__(self, seconds: float = 60.0) -> None:
        self._seconds, self.latency = seconds, LATENCY
        self._links: dict[str, _Link] = {}

    def add(self, parent: str, child: str, T_parent_child: np.ndarray, stamp: float | None) -> None:
        """Record a transform; without a stamp it holds for all time."""
        link = self._links.get(child)
        if stamp is None:
            self._links[child] = _Link(parent, True, [0.0], [T_parent_child])
            return
        # A stamp far in the past means that the clock jumped back, as when a bag loops.
        if link is None or link.static or link.parent != parent or stamp < link.stamps[-1] - 1.0:
            link = self._links[child] = _Link(parent, False)
        place = bisect_left(link.stamps, stamp)
        link.stamps.insert(place, stamp)
        link.poses.insert(place, T_parent_child)
        expired = bisect_left(link.stamps, stamp - self._seconds)
        del link.stamps[:expired], link.poses[:expired]

    def lookup(self, target: str, source: str, stamp: float | None = None) -> np.ndarray:
        """`T_target_source` at `stamp`, or from the newest transforms."""
        up_target, up_source = self._ancestry(target), self._ancestry(source)
        common = next((frame for frame in up_source if frame in up_target), None)
        if common is None:
            raise Se3FlowError(
                f"No transform joins '{source}' to '{target}'. Publish one on /tf or /tf_static.",
                Code.NOT_READY,
            )
        Ts = [np.eye(4), np.eye(4)]
        for side, frames in enumerate((up_target, up_source)):
            for frame in frames[: frames.index(common)]:
                Ts[side] = self._at(frame, stamp) @ Ts[side]
        return invert(Ts[0]) @ Ts[1]

    def camera(self, world: str, lens: str, stamp: float) -> tuple[np.ndarray, bool]:
        """`T_world_lens` for an image with this stamp, and whether the camera was at rest."""
        pose = self.lookup(world, lens, stamp)
        try:
            earlier = self.lookup(world, lens, stamp - self.latency)
        except Se3FlowError:
            return pose, False
        return pose, bool(np.abs(pose - earlier).max() < STILL)

    def joins(self, target: str, source: str) -> bool:
        """Whether the frames are in one tree."""
        return self._ancestry(target)[-1] == self._ancestry(source)[-1]

    def branch(self, frame: str, trunk: str) -> str:
        """The highest of `frame` and its ancestors that is not also above `trunk`."""
        shared = self._ancestry(trunk)
        return [frame, *(one for one in self._ancestry(frame) if one not in shared)][-1]

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _at(self, child: str, stamp: float | None) -> np.ndarray:
        link = self._links[child]
        if link.static or stamp is None:
            return link.poses[-1]
        if not link.stamps[0] <= stamp <= link.stamps[-1]:
            raise Se3FlowError(
                f"The transform from '{link.parent}' to '{child}' does not cover the image's "
                "stamp. Check that it is still published and that the clocks agree.",
                Code.NOT_READY,
            )
        after = bisect_left(link.stamps, stamp)
        if link.stamps[after] == stamp:
            return link.poses[after]
        start, end = link.stamps[after - 1 : after + 1]
        return interpolate(
            link.poses[after - 1], link.poses[after], (stamp - start) / (end - start)
        )
