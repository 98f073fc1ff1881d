"""The running cell, as calibration needs it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from se3flow_ros import action
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.visitor import Visitor
from se3flow_ros.pipeline.calibrate import REST_SECONDS, Calibration
from se3flow_ros.robot.panda import BASE_FRAME, TCP_FRAME
from se3flow_ros.sensing.frame import Intrinsics
from se3flow_ros.sensing.messages import from_colour, from_info, seconds
from se3flow_ros.sensing.mount import DELAYS


class RemoteStation(Visitor):
    """A `Station`. The arm node does the moving, with all of its guards."""

    def __init__(self, topics: Sequence[str | None]) -> None:
        super().__init__("calibrate", topics)
        self.timeout = 10.0
        colour, _, info = self.topics
        self._images, self._info = self.hear(Image, colour, 30), self.hear(CameraInfo, info, 1)
        self._lens = ""
        self._goal: Any = None
        self.wait(lambda: self._images, f"an image on {colour}. Is the camera running")
        self.wait(lambda: self._info, f"the camera's info on {info}")

    def picture(self) -> tuple[float, np.ndarray, Intrinsics]:
        """See `Station`."""

        def newest() -> Any:
            return next((one for one in reversed(self._images) if self._covers(one[1])), None)

        taken = self.wait(
            newest,
            f"an image with {TCP_FRAME} on /tf at its stamp. Is the arm node running, and do the "
            "clocks agree? `se3flow doctor` tells",
        )
        while self._images.popleft() is not taken:
            pass
        image, self._lens = taken[1], taken[1].header.frame_id
        colour, intrinsics = from_colour(image), from_info(self._info[0][1], self.topics[0])
        intrinsics.check_image(colour.shape[:2])
        return seconds(image.header), colour, intrinsics

    def hand(self, stamp: float) -> np.ndarray:
        """See `Station`."""
        return self.transforms.lookup(BASE_FRAME, TCP_FRAME, stamp)

    def move(self, T_base_tcp: np.ndarray) -> Callable[[], bool]:
        """See `Station`."""
        pose = PoseStamped(header=Header(frame_id=BASE_FRAME), pose=messages.to_pose(T_base_tcp))
        self._goal = self.start(
            action.MoveHand, "move_hand", lambda _: None, pose=pose, straight=True
        )
        ended = self._goal.get_result_async()

        def running() -> bool:
            if ended.done():
                self._goal = None
                messages.raise_unless_ok(ended.result().result.outcome)
            elif not self._remotes["move_hand"].server_is_ready():
                raise Se3FlowError("The arm node has ended.", Code.NOT_READY)
            return self._goal is not None

        return running

    def record(self, found: Calibration) -> HandEye:
        """For the root of the camera's own frames, since its optical frame may have a parent."""
        root = self.transforms.branch(self._lens, TCP_FRAME)
        T_tcp_root = found.T_tcp_camera @ self.transforms.lookup(self._lens, root)
        latency = max(found.latency or 0.0, 0.0)
        return HandEye(
            TCP_FRAME, root, T_tcp_root, round(found.error, 5), round(found.error_deg, 3), latency
        )

    def destroy_node(self) -> None:
        """Stop the arm first."""
        if self._goal is not None:
            self.linger(0.5, self._goal.cancel_goal_async().done)
        super().destroy_node()

    def _covers(self, image: Any) -> bool:
        try:
            for ago in (DELAYS[0], max(DELAYS[-1], REST_SECONDS)):
                self.hand(seconds(image.header) - ago)
        except Se3FlowError:
            return False
        return True
