import importlib
import sys
import time

import numpy as np
import pytest

from se3flow_ros.adapters import zed
from se3flow_ros.adapters.zed import Zed, ZedConfig
from se3flow_ros.errors import Se3FlowError
from support import STAND_INS


@pytest.fixture
def sl(monkeypatch):
    monkeypatch.syspath_prepend(STAND_INS)
    yield importlib.reload(importlib.import_module("pyzed.sl"))
    del sys.modules["pyzed"], sys.modules["pyzed.sl"]


def test_frames_are_rgb_and_metres_and_outlast_the_sdks_buffers(sl):
    camera = Zed()
    first, second = camera.grab(), camera.grab()
    assert first.colour[9, 9].tolist() == [250, 120, 20] and first.colour.shape == (720, 1280, 3)
    assert [frame.colour[0, 0, 0] for frame in (first, second)] == [1, 2]
    assert [frame.depth[9, 9] for frame in (first, second)] == pytest.approx([0.5, 0.501])
    assert np.isnan(first.depth[0, :3]).all() and first.depth.dtype == np.float32
    assert time.monotonic() - camera.taken > sl.AGE - 0.001


def test_a_corrupted_frame_is_dropped_and_another_warning_is_passed_on(sl):
    camera, codes = Zed(), sl.ERROR_CODE
    sl.device.codes = [codes.CORRUPTED_FRAME, codes.POTENTIAL_CALIBRATION_ISSUE]
    with pytest.raises(Se3FlowError, match="CORRUPTED_FRAME"):
        camera.grab()
    assert camera.grab().depth[9, 9] == pytest.approx(0.501) and "CALIBRATION" in camera.warning
    camera.grab()
    assert (camera.warning, sl.device.starts) == ("", 1)


def test_an_unplugged_camera_comes_back_with_its_new_calibration(sl, monkeypatch):
    camera = Zed()
    before, sl.device.plugged = camera.grab().intrinsics.K[0, 0], False
    for patience, complaint in ((10, "REBOOTING"), (0, "REBOOTING"), (0, "NOT_DETECTED. It needs")):
        monkeypatch.setattr(zed, "RECOVERY_SECONDS", patience)
        with pytest.raises(Se3FlowError, match=complaint):
            camera.grab()
    sl.device.plugged = True
    assert camera.grab().intrinsics.K[0, 0] == before + 1


def test_a_recording_is_stamped_now_and_does_not_start_again(sl, tmp_path):
    (tmp_path / "take.svo2").write_text("x")
    camera, began = Zed(ZedConfig(svo=str(tmp_path / "take.svo2"))), time.monotonic()
    camera.grab()
    sl.device.codes = [sl.ERROR_CODE.END_OF_SVOFILE_REACHED] * 2
    for _ in range(2):
        with pytest.raises(Se3FlowError, match="has ended"):
            camera.grab()
    assert camera.taken > began and sl.device.starts == 1


def test_a_mode_that_the_sdk_lacks_is_refused(sl):
    with pytest.raises(Se3FlowError, match=r"no 'NEURAL_LIGHT'.*ULTRA"):
        Zed(ZedConfig(depth_mode="NEURAL_LIGHT"))


def test_without_the_sdk_the_message_warns_of_pypi(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzed.sl", None)
    with pytest.raises(Se3FlowError, match="PyPI is something else"):
        Zed()
