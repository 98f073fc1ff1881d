"""The pose node: from each mask and its frame to a belief. It owns the list of objects."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from se3flow_ros import msg, srv
from se3flow_ros.belief.fusion import Fusion, FusionConfig
from se3flow_ros.errors import Code, NotFound, Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import invert
from se3flow_ros.networks import DINOV2, choose_device
from se3flow_ros.nodes import markers, messages
from se3flow_ros.nodes.base import LATCHED, BaseNode, spin
from se3flow_ros.nodes.images import FrameQueue, from_mask
from se3flow_ros.nodes.objects import OBJECTS, check_name, topic
from se3flow_ros.nodes.parameters import ComputeConfig
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.nodes.workspace import Workspace
from se3flow_ros.objects.prepared import find_object
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator

OUTPUTS = {"hypotheses": PoseArray, "pose": PoseWithCovarianceStamped, "belief": msg.Belief}
STRAGGLER_SECONDS = 0.5
"""How long a mask waits for its frame and transform before a newer mask may replace it."""


@dataclass(frozen=True)
class PoseConfig:
    """The pose node."""

    objects: tuple[str, ...] = ()
    """Prepared objects, as `NAME=FOLDER`, or as `FOLDER` to take the folder's name."""
    output_frame: str = ""
    """The frame of the published poses; the image's own if empty."""
    dinov2: str = DINOV2
    """A hub name or a folder."""


@dataclass
class Target:
    """One object's estimator, topics and masks."""

    folder: Path
    estimator: Estimator
    fusion: Fusion
    outputs: dict[str, Any]
    unsubscribe: Callable[[], None]
    newest: Any = None
    current: tuple[Any, float] | None = None
    """The mask that is being worked on, and since when."""
    seen: bool = False


class PoseNode(BaseNode):
    """Outputs carry the image's stamp, and use the camera's pose at that stamp."""

    def __init__(self) -> None:
        super().__init__("pose")
        self._config = self.config("pose", PoseConfig)
        self._estimate_config = self.config("estimate", EstimateConfig)
        device = choose_device(self.config("compute", ComputeConfig).device)
        self._dino = Dinov2(device, self._config.dinov2)
        self._frames, self._transforms = FrameQueue(self), Transforms(self)
        self._fusion_config = self.config("fusion", FusionConfig)
        self._workspace = Workspace(self, self._transforms)
        self._targets: dict[str, Target] = {}
        self._list = self.output(msg.Objects, OBJECTS, LATCHED)
        self._markers = self.output(MarkerArray, markers.MARKERS)
        for entry in self._config.objects:
            name, named, folder = entry.partition("=")
            arguments = (name, folder) if named else (Path(entry).name, entry)
            self.attempt(entry, partial(self._add, *arguments))
        self._announce()
        self.serve(
            srv.AddObject, "add_object", lambda request, _: self._add(request.name, request.folder)
        )
        self.serve(srv.RemoveObject, "remove_object", lambda request, _: self._remove(request.name))

    def work(self) -> None:
        """Estimate from each object's newest mask."""
        self.attempt("camera", self._frames.check)
        for name, target in list(self._targets.items()):
            overdue = (
                target.current is None or time.monotonic() - target.current[1] > STRAGGLER_SECONDS
            )
            if overdue and target.newest is not None:
                target.current, target.newest = (target.newest, time.monotonic()), None
            if target.current is not None:
                outcome = self.outcome_of(partial(self._estimate, name, target, target.current[0]))
                self.problem(name, outcome.message)
                if outcome.code != Code.NOT_READY:
                    target.current = None

    def _estimate(self, name: str, target: Target, mask: Any) -> None:
        source, frame = self._frames.at(messages.seconds(mask.header))
        header = Header(stamp=source.stamp, frame_id=self._config.output_frame or source.frame_id)
        stamp, model, outputs = messages.seconds(source), target.estimator.model, target.outputs
        T_output_camera = self._transforms.lookup(header.frame_id, source.frame_id, stamp)
        camera = self._workspace.camera(source.frame_id, stamp)
        try:
            region = from_mask(mask)
            if camera is None:
                belief = target.estimator.estimate(frame, region).transformed(T_output_camera)
            else:
                belief = target.estimator.fuse(target.fusion, frame, region, *camera)
                self._workspace.observe(name, source, frame, region, *camera)
                belief = belief.transformed(T_output_camera @ invert(camera[0]))
        except Se3FlowError as error:
            state = msg.Belief.LOST if target.seen else msg.Belief.SEARCHING
            outputs["belief"].publish(
                msg.Belief(header=header, object=name, state=state, reason=str(error))
            )
            self._markers.publish(markers.of_belief(header, name, model, None))
            raise NotFound(str(error)) from error
        target.seen, message = True, messages.to_belief(header, name, belief)
        outputs["hypotheses"].publish(
            PoseArray(header=header, poses=messages.to_poses(belief.samples()))
        )
        outputs["pose"].publish(
            PoseWithCovarianceStamped(header=header, pose=message.modes[0].pose)
        )
        outputs["belief"].publish(message)
        if self._markers.get_subscription_count():
            self._markers.publish(markers.of_belief(header, name, model, belief))

    def _add(self, name: str, folder: str) -> None:
        check_name(name)
        if name in self._targets:
            raise Se3FlowError(f"There is an object '{name}' already. Remove it first.")
        path = find_object(folder).resolve()
        estimator = Estimator(path, self._dino, self._estimate_config)

        def on_mask(mask: Any) -> None:
            target.newest = mask
            self.wake.set()

        outputs = {kind: self.output(OUTPUTS[kind], topic(name, kind)) for kind in OUTPUTS}
        target = Target(
            path,
            estimator,
            Fusion(estimator.model, self._fusion_config),
            outputs,
            self.sensor_input(Image, topic(name, "mask"), on_mask),
        )
        self._targets[name] = target
        self.problem(name, f"No mask arrives on {self.resolve_topic_name(topic(name, 'mask'))}.")
        self._announce()

    def _remove(self, name: str) -> None:
        if name not in self._targets:
            raise Se3FlowError(f"'{name}' is not one of the objects: {', '.join(self._targets)}.")
        target = self._targets.pop(name)
        target.unsubscribe()
        self._workspace.forget(name)
        for output in target.outputs.values():
            self.destroy_publisher(output)
        self._markers.publish(markers.of_belief(Header(), name, target.estimator.model, None))
        self.problem(name, "")
        self._announce()

    def _announce(self) -> None:
        folders = [str(target.folder) for target in self._targets.values()]
        self._list.publish(msg.Objects(names=list(self._targets), folders=folders))


def main() -> int:
    """Run the node."""
    return spin(PoseNode)
