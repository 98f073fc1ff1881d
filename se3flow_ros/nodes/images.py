"""Image and camera messages."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.pixels import object_mask

LAYOUTS = {
    "rgb8": ("u1", 3, [0, 1, 2]),
    "bgr8": ("u1", 3, [2, 1, 0]),
    "rgba8": ("u1", 4, [0, 1, 2]),
    "bgra8": ("u1", 4, [2, 1, 0]),
    "mono8": ("u1", 1, [0, 0, 0]),
    "8UC1": ("u1", 1, [0, 0, 0]),
    "mono16": ("u2", 1, None),
    "16UC1": ("u2", 1, None),
    "32FC1": ("f4", 1, None),
    "64FC1": ("f8", 1, None),
}
"""For each encoding: the number type, the channels, and which of them are red, green and blue."""


def pixels(image: Any) -> np.ndarray:
    """(H, W, C), without a copy."""
    if image.encoding not in LAYOUTS:
        raise Se3FlowError(f"The encoding '{image.encoding}' is not one of {', '.join(LAYOUTS)}.")
    kind, channels, _ = LAYOUTS[image.encoding]
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    pixel = channels * dtype.itemsize
    if not (
        0 < image.width * pixel <= image.step and 0 < image.height * image.step <= len(image.data)
    ):
        raise Se3FlowError(
            f"A {image.width}x{image.height} {image.encoding} image with a step of {image.step} "
            f"does not fit its {len(image.data)} bytes."
        )
    shape, strides = (image.height, image.width, channels), (image.step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, image.data, strides=strides)


def from_colour(image: Any) -> np.ndarray:
    """(H, W, 3) RGB."""
    values, order = pixels(image), LAYOUTS[image.encoding][2]
    if order is None:
        raise Se3FlowError(f"The colour image is {image.encoding}. Are colour and depth swapped?")
    return values[..., :3] if order == [0, 1, 2] else values[..., order]


def from_mask(image: Any) -> np.ndarray:
    """(H, W) bool."""
    values = pixels(image)
    return object_mask(values[..., 0] if values.shape[2] == 1 else values[..., :3].sum(-1))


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
