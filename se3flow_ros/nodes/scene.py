"""What the planning nodes and the arm node know of the cell, in the base frame."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Header, String

from se3flow_ros import msg
from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, NotFound, Se3FlowError
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import LATCHED, BaseNode
from se3flow_ros.nodes.graph import LENS, OBSTACLES, UNSEEN
from se3flow_ros.nodes.objects import ObjectList, topic
from se3flow_ros.nodes.transforms import Transforms
from se3flow_ros.pipeline.cell import Cell, CellConfig, Measured
from se3flow_ros.pipeline.unseen import Unseen
from se3flow_ros.robot import panda
from se3flow_ros.sensing.messages import seconds

LISTENING = 10.0
"""Seconds that a new node gives the others to be heard. DDS can take several over old messages."""


class Scene:
    """The objects' beliefs, the arm's posture and the camera's mount, from their topics."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._made = node, time.monotonic()
        self.cell_config = node.config("cell", CellConfig)
        self.transforms = Transforms(node)
        self.latest: dict[str, Any] = {}
        """Each object's newest `Belief` message, whether or not it was found."""
        self._seen: dict[str, tuple[Any, np.ndarray]] = {}
        self._clouds = {OBSTACLES: np.zeros((0, 3))}
        self._clouds[UNSEEN] = Unseen(self.cell_config.table_height).tops
        self._awaited = set(self._clouds)
        self._joints: dict[str, float] = {}
        self._camera_frame = ""
        self.objects = ObjectList(node, self._follow)
        for name in self._clouds:
            node.input(PointCloud2, name, partial(self._on_cloud, name), LATCHED)
        node.sensor_input(JointState, "joint_states", self._on_joints)
        node.input(String, LENS, self._on_lens, LATCHED)

    @property
    def known(self) -> dict[str, Belief]:
        """Where each object was last seen."""
        return {
            name: messages.from_belief(message).transformed(T_base_frame)
            for name, (message, T_base_frame) in list(self._seen.items())
        }

    @property
    def new(self) -> bool:
        """Whether what is missing may still be on its way."""
        return time.monotonic() < self._made + LISTENING

    @property
    def introduced(self) -> bool:
        """Whether the objects, the camera's frame and the unseen space have come."""
        return bool(self.objects.folders and self._camera_frame) and UNSEEN not in self._awaited

    @property
    def complete(self) -> bool:
        """Whether everything that a plan needs has come."""
        names = self.objects.folders.keys()
        if not (names and names <= self.latest.keys() and self._joints) or self._awaited:
            return False
        try:
            self.T_tcp_camera()
            # The first beliefs are of images from before this node heard any transform.
            for message in self.latest.values():
                self._to_base(message.header)
        except Se3FlowError:
            return False
        return True

    def header(self) -> Any:
        """For poses in the base frame, now."""
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=panda.BASE_FRAME)

    def T_tcp_camera(self) -> np.ndarray:
        """The hand-eye transform."""
        if not self._camera_frame:
            raise Se3FlowError(
                "The pose node has had no image yet. See /diagnostics.", Code.NOT_READY
            )
        return self.transforms.T_tcp_camera(self._camera_frame)

    def measured(self) -> Measured:
        """All but the objects. Until the pose node says otherwise, nothing has been seen."""
        try:
            mount = self.T_tcp_camera()
        except Se3FlowError:
            mount = None
        return Measured(self._clouds[OBSTACLES], self._clouds[UNSEEN], mount)

    def belief(self, name: str, given: Any = None) -> Belief:
        """The `given` message's belief if it has one, or else the object's newest."""
        message = given if given is not None and given.hypotheses else self.latest.get(name)
        if message is None:
            raise Se3FlowError(f"There is no belief of '{name}' yet.", Code.NOT_READY)
        if not message.hypotheses or message.state == msg.Belief.OCCLUDED:
            raise NotFound(f"'{name}' is not in view. {message.reason}")
        return messages.from_belief(message).transformed(self._to_base(message.header))

    def cell(self, name: str, belief: Belief) -> Cell:
        """For routes from the present posture, with this belief of one object."""
        if not self._joints.keys() >= set(panda.ARM_JOINTS):
            raise Se3FlowError("The Panda's joints are not on joint_states.", Code.NOT_READY)
        joints = np.array([self._joints[joint] for joint in panda.ARM_JOINTS])
        return Cell(self.cell_config, joints, {**self.known, name: belief}, self.measured())

    def _to_base(self, header: Any) -> np.ndarray:
        return self.transforms.lookup(panda.BASE_FRAME, header.frame_id, seconds(header))

    def _follow(self, name: str) -> Callable[[], None]:
        def on_belief(message: Any) -> None:
            self.latest[name] = message
            if message.state == msg.Belief.TRACKING:
                self._seen[name] = message, self._to_base(message.header)

        def end() -> None:
            self._node.destroy_subscription(subscription)
            self.latest.pop(name, None)
            self._seen.pop(name, None)

        subscription = self._node.input(msg.Belief, topic(name, "belief"), on_belief, 1)
        return end

    def _on_cloud(self, name: str, message: Any) -> None:
        self._clouds[name] = messages.from_cloud(message)
        self._awaited.discard(name)

    def _on_joints(self, message: Any) -> None:
        self._joints.update(zip(message.name, message.position, strict=False))

    def _on_lens(self, message: Any) -> None:
        self._camera_frame = message.data
