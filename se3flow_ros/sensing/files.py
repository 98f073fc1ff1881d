"""Frames and masks from files. Imports no torch, so that a bad file is refused at once."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.camera_file import read_camera
from se3flow_ros.sensing.frame import Frame, Intrinsics, check_pixels
from se3flow_ros.sensing.pixels import depth_in_metres, object_mask
from se3flow_ros.storage import reading


def read_frame(rgb: Path, depth: Path, camera: Path, depth_scale: float | None = None) -> Frame:
    """`depth_scale` is metres per unit; without it, the camera file's or the depth type's."""
    intrinsics, stated_scale = read_camera(camera, rgb.stem)
    return read_images(rgb, depth, intrinsics, depth_scale or stated_scale)


def read_images(rgb: Path, depth: Path, intrinsics: Intrinsics, depth_scale: float | None) -> Frame:
    """A frame from its two image files."""
    with reading("colour image", rgb):
        colour = decode_colour(rgb)
    with reading("depth image", depth):
        metres = depth_in_metres(_array(depth), depth_scale)
    return Frame(colour, metres, intrinsics)


def read_mask(path: Path) -> np.ndarray:
    """(H, W) bool."""
    with reading("mask", path):
        if path.suffix.lower() == ".npy":
            return object_mask(_array(path))
        image = open_image(path)
        if image.format == "JPEG":
            # Coarse levels undo the compression's ripple.
            rgb = np.array(image.convert("RGB"))
            return object_mask(np.rint(rgb * (2 / max(rgb.max(), 1))).astype(np.uint8))
        if image.mode == "P":
            # Where the palette has black beside other colours, that is the background.
            rgba = np.array(image.convert("RGBA"))
            shown = rgba[..., :3].any(-1) & (rgba[..., 3] > 127)
            return object_mask(rgba if shown.any() != shown.all() else np.array(image))
        return object_mask(np.array(image if len(image.getbands()) == 1 else image.convert("RGBA")))


def open_image(source: Path | BinaryIO) -> Image.Image:
    """From a path or an open file. One that is too large is refused before it is decoded."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(source)
        except Image.DecompressionBombError as error:
            raise Se3FlowError(f"The image is too large. {error}") from error
    check_pixels(image.height, image.width)
    return image


def decode_colour(source: Path | BinaryIO) -> np.ndarray:
    """(H, W, 3) RGB."""
    image = open_image(source)
    if image.mode.startswith(("I", "F")):
        raise Se3FlowError("It has one channel of 16 or 32 bits. Are colour and depth swapped?")
    return np.array(image.convert("RGB"))


def _array(path: Path) -> np.ndarray:
    if path.suffix.lower() != ".npy":
        return np.array(open_image(path))
    values = np.load(path, mmap_mode="r").squeeze()
    check_pixels(len(values), values[0].size)
    return np.array(values)
