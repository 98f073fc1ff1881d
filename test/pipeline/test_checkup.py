import sys

from franka_server import serving
from se3flow_ros.pipeline.checkup import check_machine
from support import STAND_INS


def findings(zed=False, address=None):
    return {one.subject: one for one in check_machine(zed, address)}


def test_no_robot_is_contacted_and_no_zed_is_needed_unless_asked(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzed.sl", None)
    assert {findings()[subject].level for subject in ("robot", "ZED SDK")} == {"skipped"}
    fault = findings(zed=True)["ZED SDK"]
    assert fault.level == "fault" and "get_python_api.py" in fault.text


def test_the_sdk_and_the_robot_are_checked(monkeypatch):
    monkeypatch.syspath_prepend(STAND_INS)
    monkeypatch.setenv("PATH", "")
    with serving() as server:
        found = findings(True, server.address)
        assert found["robot"].level == found["ZED SDK"].level == "ok"
        assert "activate" in found["interpreter"].text
        server("set_mode", "kUserStopped")
        assert "user stop" in findings(False, server.address)["robot"].text
        assert not server("take_trace")
