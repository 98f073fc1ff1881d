"""The pose node: from each frame to every object's belief. It owns the list of objects."""

import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PointStamped
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from se3flow_ros import msg, srv
from se3flow_ros.belief.fusion import FusionConfig
from se3flow_ros.errors import Code
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.networks import DINOV2, choose_device, describe_device
from se3flow_ros.nodes import markers
from se3flow_ros.nodes.base import LATCHED, BaseNode, spin
from se3flow_ros.nodes.detections import Detections
from se3flow_ros.nodes.objects import OBJECTS, check_name
from se3flow_ros.nodes.parameters import ComputeConfig, HandEyeConfig
from se3flow_ros.nodes.segmenter import RemoteSegmenter
from se3flow_ros.nodes.shots import Shots, Stamped
from se3flow_ros.nodes.topics import ObjectTopics
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.nodes.watchdog import Heartbeat
from se3flow_ros.nodes.workspace import Workspace
from se3flow_ros.objects.prepared import find_object
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.pipeline.track import TrackConfig, Tracker
from se3flow_ros.sensing.messages import from_mask, seconds
from se3flow_ros.tracking.report import Report, State

CLICKS = "/clicked_point"


@dataclass(frozen=True)
class PoseConfig:
    """The pose node."""

    objects: tuple[str, ...] = ()
    """Prepared objects, as `NAME=FOLDER`, or as `FOLDER` to take the folder's name."""
    output_frame: str = ""
    """The frame of the published poses; the image's own if empty."""
    dinov2: str = DINOV2
    """A hub name or a folder."""


class PoseNode(BaseNode):
    """Always takes the newest frame. Outputs carry its stamp, and use the camera's pose then."""

    def __init__(self) -> None:
        super().__init__("pose")
        config, self._estimate = (
            self.config("pose", PoseConfig),
            self.config("estimate", EstimateConfig),
        )
        self._dino = Dinov2(
            choose_device(self.config("compute", ComputeConfig).device), config.dinov2
        )
        self.facts["device"] = describe_device(self._dino.device)
        self.get_logger().info(f"Networks run on {self.facts['device']}.")
        transforms, self._segmenter = Transforms(self), RemoteSegmenter(self)
        fusion = self.config("fusion", FusionConfig)
        if file := self.config("hand_eye", HandEyeConfig).file:
            mount = HandEye.load(Path(file).expanduser())
            transforms.mount(self, mount)
            fusion = replace(fusion, hand_eye_error=mount.error, hand_eye_error_deg=mount.error_deg)
        self._workspace = Workspace(self, transforms)
        self._shots = Shots(self, transforms, config.output_frame)
        self._tracker = Tracker(None, self.config("track", TrackConfig), fusion, True)
        self._topics: dict[str, ObjectTopics] = {}
        self._folders: dict[str, Path] = {}
        self._sampled: set[str] = set()
        """The objects that are estimated from each mask alone, and not tracked."""
        self._changing, self._click = threading.Lock(), None
        self._list = self.output(msg.Objects, OBJECTS, LATCHED)
        self._markers, self._detections = (
            self.output(MarkerArray, markers.MARKERS),
            Detections(self),
        )
        for entry in config.objects:
            name, named, folder = entry.partition("=")
            arguments = (name, folder) if named else (Path(entry).name, entry)
            self.attempt(entry, partial(self._add, *arguments))
        self._announce()
        self.input(PointStamped, CLICKS, lambda click: setattr(self, "_click", click))
        self.serve(srv.AddObject, "add_object", lambda ask, _: self._add(ask.name, ask.folder))
        self.serve(srv.RemoveObject, "remove_object", lambda ask, _: self._remove(ask.name))
        self._heartbeat = Heartbeat(self, "pose")

    def work(self) -> None:
        """Take in the masks and the click, then track the newest frame."""
        with self._changing:
            self._tracker.segmenter = self._segmenter if self._segmenter.ready() else None
            for name, topics in self._topics.items():
                if (mask := topics.mask()) is not None:
                    outcome = self.outcome_of(partial(self._take_mask, name, mask))
                    self.problem(f"{name}'s mask", outcome.message)
                    if outcome.code != Code.NOT_READY:
                        topics.done()
            self.attempt("camera", self._track)

    def close(self) -> None:
        """End the tracker's threads."""
        self._heartbeat.end()
        self._tracker.close()

    def _take_mask(self, name: str, mask: Any) -> None:
        taken, region = self._shots.at(seconds(mask.header)), from_mask(mask)
        if name not in self._sampled:
            self._tracker.offer(name, taken.shot, region, self._topics[name].segmented_by_user())
        else:
            self._publish(taken, {name: self._tracker.sample(name, taken.shot, region)})

    def _track(self) -> None:
        if (taken := self._shots.newest()) is None or self._only_sampled():
            return
        if (click := self._click) is not None:
            self._click = None
            self.attempt(
                CLICKS, lambda: self._tracker.point(taken.shot, self._shots.pixel(click, taken))
            )
        for name in self._tracker.unseen():
            if self._topics[name].segmented_by_user():
                self._tracker.await_mask(name, taken.shot.stamp)
        self._publish(taken, self._tracker.update(taken.shot))

    def _only_sampled(self) -> bool:
        return bool(self._sampled) and self._sampled == self._topics.keys()

    def _publish(self, taken: Stamped, reports: dict[str, Report]) -> None:
        self._workspace.observe(taken.source, taken.shot, reports)
        tracked, moved = {}, taken.header.frame_id != taken.source.frame_id
        for name, report in reports.items():
            belief = report.belief
            belief = belief.transformed(taken.T_output_camera) if belief and moved else belief
            self._topics[name].publish(taken.source, taken.header, replace(report, belief=belief))
            self.problem(name, self._tracker.complaint(name) or report.reason)
            if belief and report.state == State.TRACKING:
                tracked[name] = belief
        kinds = {name: folder.name for name, folder in self._folders.items()}
        self._detections.publish(taken.header, tracked, kinds)

    def _add(self, name: str, folder: str) -> None:
        check_name(name)
        path = find_object(folder).resolve()
        estimator = Estimator(path, self._dino, self._estimate)
        estimator.warm_up()
        with self._changing:
            self._tracker.add(name, estimator)
            self._topics[name] = ObjectTopics(self, name, estimator.model, self._markers)
            self._folders[name] = path
            if not estimator.refines:
                self._sampled.add(name)
                self.problem(name, "It is estimated from masks alone. Prompt it, or publish masks.")
            self._announce()

    def _remove(self, name: str) -> None:
        with self._changing:
            self._tracker.remove(name)
            self._topics.pop(name).close(Header())
            del self._folders[name]
            self._sampled.discard(name)
            for subject in (name, f"{name}'s mask"):
                self.problem(subject, "")
            self._announce()

    def _announce(self) -> None:
        folders = list(map(str, self._folders.values()))
        self._list.publish(msg.Objects(names=list(self._folders), folders=folders))


def main() -> int:
    """Run the node."""
    return spin(PoseNode)
