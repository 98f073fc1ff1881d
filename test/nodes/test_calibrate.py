"""`se3flow calibrate` and `doctor` against the simulated cell, in which the board lies."""

import json
import subprocess
import sys

import pytest
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from ros_support import Probe
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.nodes import graph
from se3flow_ros.nodes.simulation import SimConfig
from se3flow_ros.robot import panda
from support import errors

SIM = SimConfig(seed=206, latency=0.07, board=True, frame_rate=4.0)


def se3flow(*arguments):
    command = [sys.executable, "-c", "import se3flow_ros.cli.main as m; exit(m.main())"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def probe(config):
    parameters = {f"sim.{name}": value for name, value in vars(SIM).items()}
    # With a file named, the simulated arm leaves the camera's transform to the absent pose node.
    parameters |= {"hand_eye.file": "none yet", "pick.speed": 2.0}
    with graph.running(["camera", "arm"], config, ["parameters.yaml"], parameters) as processes:
        probe = Probe(processes)
        probe.next(probe.listen(JointState, "joint_states"))
        yield probe
        probe.destroy_node()


def test_the_doctor_asks_for_a_calibration(probe):
    done = se3flow("doctor")
    assert done.returncode == 1 and "se3flow calibrate" in done.stdout


def test_calibration_does_not_arm_the_arm(probe, tmp_path):
    done = se3flow("calibrate", "--out", tmp_path / "a.yaml")
    assert done.returncode == 2 and "arm/enable" in done.stderr and not list(tmp_path.iterdir())


def test_calibration_recovers_the_mount_and_the_latency(probe, tmp_path):
    probe.call(SetBool, "arm/enable", data=True)
    done = se3flow("calibrate", "--out", tmp_path / "a.yaml", "--square", 0.025, "--json")
    assert done.returncode == 0, done.stderr
    stored, report = HandEye.load(tmp_path / "a.yaml"), json.loads(done.stdout)
    angle, distance = errors(stored.matrix, SIM.world().T_tcp_camera)
    assert angle < 0.3 and distance < 0.002 and distance < 2 * stored.error
    assert (stored.parent, stored.child) == (panda.TCP_FRAME, panda.CAMERA_FRAME)
    assert stored.latency == pytest.approx(SIM.latency, abs=0.015)
    assert report["residual_px"] < 1 and report["square"] == pytest.approx(0.026, rel=0.005)
