"""What ROS's sensor messages hold, whether rclpy or a bag's reader made them."""

import io
import re
from typing import Any

import numpy as np

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import from_quaternion
from se3flow_ros.sensing.files import decode_colour, open_image
from se3flow_ros.sensing.frame import Intrinsics, check_pixels
from se3flow_ros.sensing.pixels import depth_in_metres, object_mask

STAMP_TOLERANCE = 0.02
"""Seconds by which the stamps of one frame's images may differ."""
LAYOUTS = {
    "rgb8": ("u1", 3, np.s_[:3]),
    "bgr8": ("u1", 3, np.s_[2::-1]),
    "rgba8": ("u1", 4, np.s_[:3]),
    "bgra8": ("u1", 4, np.s_[2::-1]),
    "mono8": ("u1", 1, np.s_[:1]),
    "8UC1": ("u1", 1, np.s_[:1]),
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
    check_pixels(image.height, image.width)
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
    """(H, W, 3) RGB, of a `CompressedImage` or, without a copy, of an `Image`."""
    if not hasattr(image, "encoding"):
        return decode_colour(io.BytesIO(image.data))
    values, order = pixels(image), LAYOUTS[image.encoding][2]
    if order is None:
        raise Se3FlowError(f"The colour image is {image.encoding}. Are colour and depth swapped?")
    return np.broadcast_to(values[..., order], (*values.shape[:2], 3))


def from_mask(image: Any) -> np.ndarray:
    """(H, W) bool."""
    return object_mask(pixels(image))


def from_depth(image: Any, scale: float | None = None) -> np.ndarray:
    """(H, W) metres, of an `Image` or of image_transport's `compressedDepth`."""
    if hasattr(image, "encoding"):
        return depth_in_metres(pixels(image), scale)
    if "rvl" in image.format or "compressedDepth" not in image.format:
        raise Se3FlowError(f"Depth in the format '{image.format}' is not read. Use raw, or PNG.")
    # Twelve bytes come before the PNG. For floats they say how inverse depth was quantised.
    values = np.array(open_image(io.BytesIO(image.data[12:])))
    if image.format.startswith("32FC1"):
        gain, offset = np.frombuffer(image.data[4:12], "<f4")
        values = np.where(values > 0, gain / (values - offset), 0.0)
    return depth_in_metres(values, scale)


def from_info(info: Any, image_topic: str = "") -> Intrinsics:
    """Of a `CameraInfo`. It also serves image_proc's rectified topics, for which P holds."""
    if "rect" in re.split(r"[/_]", image_topic) and any(info.d) and info.p[0]:
        return Intrinsics.of(np.reshape(info.p, (3, 4))[:, :3], (info.height, info.width), "", ())
    return Intrinsics.of(info.k, (info.height, info.width), info.distortion_model, info.d)


def seconds(header: Any) -> float:
    """A header's stamp."""
    return float(header.stamp.sec + header.stamp.nanosec / 1e9)


def from_transform(transform: Any) -> np.ndarray:
    """(4, 4) from a `Transform`."""
    p, q = transform.translation, transform.rotation
    return from_quaternion([p.x, p.y, p.z], [q.x, q.y, q.z, q.w])
