"""A ZED camera or an SVO file, through the `pyzed` of Stereolabs' SDK 4 or 5."""

import importlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.sensing.frame import Frame, Intrinsics

RECOVERY_SECONDS = 10.0
"""For which the SDK may try to get a camera back, before it is opened anew."""


@dataclass(frozen=True)
class ZedConfig:
    """The ZED."""

    serial: int = 0
    """The camera's serial number; 0 for the first that is found."""
    svo: str = ""
    """A recording to play, in place of a camera."""
    resolution: str = "HD720"
    """The SDK's name for it. A ZED Mini has VGA, HD720, HD1080 and HD2K."""
    fps: int = 30
    """Frames a second."""
    depth_mode: str = "NEURAL"
    """The SDK's name for it. The first use of a neural mode optimises it, for some minutes."""


def load_sdk() -> Any:
    """The module `pyzed.sl`."""
    try:
        return importlib.import_module("pyzed.sl")
    except ImportError as error:
        raise Se3FlowError(
            f"The ZED SDK's Python module cannot be loaded ({error}). Install the SDK, then run "
            "its get_python_api.py with this Python. The `pyzed` on PyPI is something else."
        ) from error


class Zed:
    """A `Camera` for the left lens. It opens the device when needed, and again after a fault."""

    def __init__(self, config: ZedConfig = ZedConfig()) -> None:
        self._sl = sl = load_sdk()
        self._settings = settings = sl.InitParameters()
        settings.camera_resolution = _member(sl.RESOLUTION, config.resolution)
        settings.depth_mode = _member(sl.DEPTH_MODE, config.depth_mode)
        settings.camera_fps, settings.coordinate_units = config.fps, sl.UNIT.METER
        settings.coordinate_system = sl.COORDINATE_SYSTEM.IMAGE
        # On a wrist, flipping by gravity would void the calibration, and smoothing would smear.
        settings.camera_image_flip, settings.depth_stabilization = sl.FLIP_MODE.OFF, 0
        settings.async_grab_camera_recovery, settings.enable_image_validity_check = True, 1
        if config.svo:
            if not (path := Path(config.svo).expanduser()).is_file():
                raise Se3FlowError(f"The recording {path} does not exist.")
            settings.set_from_svo_file(str(path))
            settings.svo_real_time_mode = True
        elif config.serial:
            settings.set_from_serial_number(config.serial)
        self._live, self._images = not config.svo, (sl.Mat(), sl.Mat())
        self._camera: Any = None
        self._heard = 0.0
        self.taken = 0.0
        """When the last frame was, by `time.monotonic`; for a recording, when it was read."""
        self.warning = ""
        """What the SDK had to say of the last frame."""

    def grab(self) -> Frame:
        """The next frame. Raises with `Code.NOT_READY` if there is none now; just call again."""
        sl, codes = self._sl, self._sl.ERROR_CODE
        camera = self._camera or self._open()
        code = camera.grab(sl.RuntimeParameters())
        if code == codes.END_OF_SVOFILE_REACHED:
            raise Se3FlowError("The recording has ended.", Code.NOT_READY)
        # Codes below zero are warnings, but after these two there is no image to use.
        if code.value <= 0 and code not in (codes.CAMERA_REBOOTING, codes.CORRUPTED_FRAME):
            self.warning = f"The ZED warns of {code.name}." if code.value else ""
            outcomes = (
                camera.retrieve_image(self._images[0], sl.VIEW.LEFT),
                camera.retrieve_measure(self._images[1], sl.MEASURE.DEPTH),
            )
            if (code := max(outcomes, key=lambda one: one.value)).value <= 0:
                return self._frame()
        if code.value > 0 or time.monotonic() - self._heard > RECOVERY_SECONDS:
            self.close()
        raise Se3FlowError(f"The ZED gave no frame: {code.name}.", Code.NOT_READY)

    def close(self) -> None:
        """Let go of the device."""
        if self._camera:
            self._camera.close()
        self._camera = None

    def _open(self) -> Any:
        camera = self._sl.Camera()
        if (code := camera.open(self._settings)).value > 0:
            camera.close()
            raise Se3FlowError(
                f"The ZED cannot be opened: {code.name}. It needs a USB 3 port, an NVIDIA GPU, "
                "and no other program using it.",
                Code.NOT_READY,
            )
        self._camera, self._heard = camera, time.monotonic()
        return camera

    def _frame(self) -> Frame:
        camera, clocks = self._camera, self._sl.TIME_REFERENCE
        then, now = (
            camera.get_timestamp(c).get_nanoseconds() for c in (clocks.IMAGE, clocks.CURRENT)
        )
        self._heard = time.monotonic()
        self.taken = self._heard - self._live * (now - then) / 1e9
        # The camera calibrates itself at each start, also when the SDK restarts it unasked.
        lens = camera.get_camera_information().camera_configuration.calibration_parameters.left_cam
        K = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
        # Both are views of buffers that the next frame overwrites.
        bgra, depth = (image.get_data() for image in self._images)
        known = np.where(np.isfinite(depth), depth, np.float32("nan"))
        return Frame(bgra[..., 2::-1].copy(), known, Intrinsics(K, depth.shape))


def _member(options: Any, name: str) -> Any:
    names = [option.name for option in options if option.name not in ("LAST", "NONE")]
    if name not in names:
        raise Se3FlowError(f"This ZED SDK has no '{name}'. It has {', '.join(names)}.")
    return options[name]
