"""A stand-in for the ZED SDK, with the names, defaults and quirks of its Python API 4.2 and 5.4.

It sees an orange wall at half a metre, which recedes by 1 mm with each frame.
"""

import time
from enum import Enum
from types import SimpleNamespace

import numpy as np

ERROR_CODE = Enum(
    "ERROR_CODE",
    {
        "POTENTIAL_CALIBRATION_ISSUE": -5,
        "CORRUPTED_FRAME": -2,
        "CAMERA_REBOOTING": -1,
        "SUCCESS": 0,
        "FAILURE": 1,
        "CAMERA_NOT_DETECTED": 4,
        "END_OF_SVOFILE_REACHED": 14,
    },
)
RESOLUTION = Enum("RESOLUTION", "HD2K HD1080 HD720 VGA AUTO LAST")
DEPTH_MODE = Enum("DEPTH_MODE", "NONE PERFORMANCE QUALITY ULTRA NEURAL NEURAL_PLUS LAST")
UNIT = Enum("UNIT", "MILLIMETER CENTIMETER METER")
FLIP_MODE = Enum("FLIP_MODE", "OFF ON AUTO")
COORDINATE_SYSTEM = Enum("COORDINATE_SYSTEM", "IMAGE RIGHT_HANDED_Z_UP")
TIME_REFERENCE = Enum("TIME_REFERENCE", "IMAGE CURRENT")
VIEW, MEASURE = Enum("VIEW", "LEFT RIGHT"), Enum("MEASURE", "DISPARITY DEPTH")
SIZES = {RESOLUTION.HD720: (720, 1280), RESOLUTION.VGA: (376, 672)}
AGE = 0.06

device = SimpleNamespace(plugged=True, codes=[], starts=0, frames=0, holders=0)
"""`codes` are what the next grabs give. The camera hangs upside down."""


class InitParameters:
    __slots__ = (
        "_svo",
        "async_grab_camera_recovery",
        "camera_fps",
        "camera_image_flip",
        "camera_resolution",
        "coordinate_system",
        "coordinate_units",
        "depth_mode",
        "depth_stabilization",
        "enable_image_validity_check",
        "svo_real_time_mode",
    )

    def __init__(self):
        self.coordinate_units, self.camera_image_flip = UNIT.MILLIMETER, FLIP_MODE.AUTO
        self.async_grab_camera_recovery, self._svo = False, None

    def set_from_svo_file(self, svo_input_filename):
        assert isinstance(svo_input_filename, str)
        self._svo = svo_input_filename


class RuntimeParameters:
    pass


class Mat:
    _data = None

    def get_data(self):
        return self._data

    def _fill(self, values):
        if self._data is None:
            self._data = np.empty_like(values)
        self._data[...] = values


class Camera:
    _settings = None

    @staticmethod
    def get_sdk_version():
        return "5.4.0"

    @staticmethod
    def get_device_list():
        return [SimpleNamespace(serial_number=10_000_001)] * device.plugged

    def open(self, py_init):
        if device.holders or not (device.plugged or py_init._svo):
            return ERROR_CODE.CAMERA_NOT_DETECTED
        self._settings, device.holders, device.starts = py_init, 1, device.starts + 1
        return ERROR_CODE.SUCCESS

    def close(self):
        device.holders -= self._settings is not None
        self._settings = None

    def grab(self, py_runtime):
        time.sleep(1 / self._settings.camera_fps)
        if not (device.plugged or self._settings._svo):
            assert self._settings.async_grab_camera_recovery, "The SDK would block here."
            return ERROR_CODE.CAMERA_REBOOTING
        device.frames += 1
        return device.codes.pop(0) if device.codes else ERROR_CODE.SUCCESS

    def retrieve_image(self, py_mat, view):
        assert view == VIEW.LEFT
        bgra = np.full((*self._size, 4), (20, 120, 250, 255), np.uint8)
        bgra[0, 0, :3] = device.frames % 256
        py_mat._fill(self._flipped(bgra))
        return ERROR_CODE.SUCCESS

    def retrieve_measure(self, py_mat, measure):
        assert measure == MEASURE.DEPTH
        depth = np.full(self._size, 499.0 + device.frames, np.float32)
        depth[0, :3] = np.nan, -np.inf, np.inf
        depth /= {UNIT.MILLIMETER: 1, UNIT.METER: 1000}[self._settings.coordinate_units]
        py_mat._fill(self._flipped(depth))
        return ERROR_CODE.SUCCESS

    def get_timestamp(self, time_reference):
        age = 1e6 if self._settings._svo else AGE
        stamp = time.time() - age * (time_reference == TIME_REFERENCE.IMAGE)
        return SimpleNamespace(get_nanoseconds=lambda: int(stamp * 1e9))

    def get_camera_information(self):
        focal, (height, width) = 700.0 + device.starts, self._size
        lenses = SimpleNamespace(
            left_cam=SimpleNamespace(fx=focal, fy=focal, cx=width / 2, cy=height / 2)
        )
        return SimpleNamespace(camera_configuration=SimpleNamespace(calibration_parameters=lenses))

    @property
    def _size(self):
        return SIZES[self._settings.camera_resolution]

    def _flipped(self, image):
        return image if self._settings.camera_image_flip == FLIP_MODE.OFF else image[::-1, ::-1]
