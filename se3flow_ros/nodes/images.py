"""Image and camera messages to send."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image

from se3flow_ros.sensing.frame import Frame


def to_image(header: Any, values: np.ndarray, encoding: str) -> Any:
    """An `Image` of `values`, which have the encoding's type already."""
    height, width = values.shape[:2]
    image = Image(
        header=header, height=height, width=width, encoding=encoding, step=values[0].nbytes
    )
    # Any other type is checked by rclpy byte by byte.
    image.data = array.array("B", values.tobytes())
    return image


def to_camera_info(header: Any, frame: Frame) -> Any:
    """The `CameraInfo` of a frame."""
    K, (height, width) = frame.intrinsics.K, frame.depth.shape
    return CameraInfo(
        header=header,
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=list(frame.intrinsics.distortion) or [0.0] * 5,
        k=K.flatten(),
        r=np.eye(3).flatten(),
        p=np.pad(K, ((0, 0), (0, 1))).flatten(),
    )
