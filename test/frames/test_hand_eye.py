from pathlib import Path

import numpy as np
import pytest

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.robot.panda import T_TCP_CAMERA

TEXT = (Path(__file__).parent / "stored/hand_eye_1.yaml").read_text()


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("0.001", "1e-3").replace("1.0", "1").encode(),
    ],
    ids=["version 1", "CRLF and a BOM", "UTF-16", "1e-3 and whole numbers"],
)
def test_a_calibration_opens_however_it_was_saved(tmp_path, saved):
    (tmp_path / "a.yaml").write_bytes(saved)
    found = HandEye.load(tmp_path / "a.yaml")
    assert np.allclose(found.matrix, T_TCP_CAMERA) and found.parent == "panda_hand_tcp"
    assert (found.error, found.error_deg, found.latency) == (0.001, 1.0, 0.07)
    found.save(tmp_path / "a.yaml")
    assert (tmp_path / "a.yaml").read_text() == TEXT


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (T_TCP_CAMERA.T, "row by row"),
        (np.eye(4), "0 m from its parent"),
        (T_TCP_CAMERA * [[1, 1, 1, 1000]] / [[1], [1], [1], [1000]], "Give metres"),
        (T_TCP_CAMERA * [1, 1, -1, 1], "rotation"),
        (T_TCP_CAMERA * [1, 1, np.nan, 1], "matrix"),
    ],
)
def test_a_matrix_that_cannot_be_right_is_refused(tmp_path, matrix, cause):
    HandEye("a", "b", matrix).save(tmp_path / "a.yaml")
    with pytest.raises(Se3FlowError, match=cause):
        HandEye.load(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("latency", "latancy", "Is 'latency' meant"), ("version: 1", "version: 2", "Upgrade")],
)
def test_a_misspelt_key_or_a_newer_format_is_named(tmp_path, old, new, cause):
    (tmp_path / "a.yaml").write_text(TEXT.replace(old, new))
    with pytest.raises(Se3FlowError, match=cause):
        HandEye.load(tmp_path / "a.yaml")
