"""The camera node: the wrist camera's images, from a ZED or from the simulated cell."""

import time
from dataclasses import dataclass
from typing import Any, Protocol

from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from se3flow_ros.adapters.zed import Zed, ZedConfig
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes.base import BaseNode, spin
from se3flow_ros.nodes.graph import CAMERA_INFO, COLOUR, DEPTH
from se3flow_ros.nodes.images import to_camera_info, to_image
from se3flow_ros.robot.panda import CAMERA_FRAME
from se3flow_ros.sensing.frame import Frame


@dataclass(frozen=True)
class CameraConfig:
    """The camera node."""

    source: str = "sim"
    """`sim`, or `zed` for the ZED SDK."""
    frame: str = CAMERA_FRAME
    """The name of the images' optical frame."""

    def __post_init__(self) -> None:
        if self.source not in ("sim", "zed"):
            raise Se3FlowError(f"The camera's source '{self.source}' is neither sim nor zed.")


class Feed(Protocol):
    """Frames with their stamps. It wakes the node when one may be due."""

    def next(self) -> tuple[Frame, Any] | None:
        """One, if it is due."""

    def close(self) -> None:
        """Let go of the device."""


class ZedFeed:
    """A `Feed`. After a fault it tries again at the node's idle rate."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._zed = node, Zed(node.config("zed", ZedConfig))

    def next(self) -> tuple[Frame, Any]:
        """See `Feed`."""
        frame = self._zed.grab()
        age = Duration(seconds=time.monotonic() - self._zed.taken)
        self._node.problem("ZED", self._zed.warning)
        self._node.wake.set()
        return frame, (self._node.get_clock().now() - age).to_msg()

    def close(self) -> None:
        """See `Feed`."""
        self._zed.close()


class CameraNode(BaseNode):
    """Each frame has the stamp of the moment that it shows, as far as its source knows."""

    def __init__(self) -> None:
        super().__init__("camera")
        self._config = self.config("camera", CameraConfig)
        self._feed: Feed
        if self._config.source == "zed":
            self._feed = ZedFeed(self)
        else:
            from se3flow_ros.nodes.simulated_camera import SimFeed

            self._feed = SimFeed(self)
        self._colour, self._depth = self.output(Image, COLOUR, 2), self.output(Image, DEPTH, 2)
        self._info = self.output(CameraInfo, CAMERA_INFO)

    def work(self) -> None:
        """Publish a frame when one is due."""
        if taken := self._feed.next():
            frame, header = taken[0], Header(stamp=taken[1], frame_id=self._config.frame)
            self._info.publish(to_camera_info(header, frame))
            self._depth.publish(to_image(header, frame.depth, "32FC1"))
            self._colour.publish(to_image(header, frame.colour, "rgb8"))

    def close(self) -> None:
        """Let go of the source."""
        self._feed.close()


def main() -> int:
    """Run the node."""
    return spin(CameraNode)
