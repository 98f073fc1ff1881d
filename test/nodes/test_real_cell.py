"""The graph as it runs on hardware, with franky-sim for the robot and the simulated camera."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from std_srvs.srv import SetBool

from franka_server import SEED, serving
from ros_support import Probe
from se3flow_ros import action, msg, srv
from se3flow_ros.errors import Code
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.nodes import graph, messages
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sim.world import World


@pytest.fixture(scope="module")
def cell(config, tmp_path_factory):
    calibration = tmp_path_factory.mktemp("cell") / "hand_eye.yaml"
    HandEye(panda.TCP_FRAME, panda.CAMERA_FRAME, panda.T_TCP_CAMERA).save(calibration)
    with ExitStack() as stack:
        server = stack.enter_context(serving("ros"))
        parameters = {
            "arm.driver": "franky",
            "franka.address": server.address,
            "franka.realtime": False,
            "franka.dynamics": 0.6,
            "cell.robot": "fr3",
            "hand_eye.file": str(calibration),
            "pose.objects": ["mug=demo_mug"],
            "pick.hold": 1.0,
            "sim.seed": SEED,
            "sim.frame_rate": 2.0,
        }

        def start(*nodes):
            return stack.enter_context(
                graph.running(nodes, config, ["parameters.yaml"], parameters)
            )

        probe = Probe(dict(start("camera", "pose", "view", "grasp", "arm")))
        stack.callback(probe.destroy_node)
        probe.server, probe.start_nodes = server, start
        probe.next(probe.listen(msg.Belief, "objects/mug/belief"), lambda belief: belief.settled)
        assert probe.call(SetBool, "arm/enable", data=True).success
        yield probe


def test_the_doctor_finds_a_healthy_cell(cell):
    command = [sys.executable, "-c", "import se3flow_ros.cli.main as m; exit(m.main())"]
    done = subprocess.run([*command, "doctor", "--json"], capture_output=True, text=True)
    levels = {one["subject"]: one["level"] for one in json.loads(done.stdout)["findings"]}
    assert done.returncode == 0, done.stderr
    subjects = ("topics", "encodings", "QoS", "transforms", "clocks", "/se3flow/arm")
    assert [levels[subject] for subject in subjects] == ["ok"] * 6


def test_a_killed_grasp_node_stops_the_pick(cell):
    phases = []
    goal = cell.start(action.Grasp, "grasp", phases.append)
    cell.wait(lambda: "opening" in phases, "the pick to begin")
    cell.processes.pop("grasp").kill()
    outcome = cell.result(goal.get_result_async(), "the result").result.outcome
    assert outcome.code == Code.NOT_READY and "grasp node" in outcome.message
    assert "closing" not in phases and not cell.server("status")["moving"]
    cell.processes |= cell.start_nodes("grasp")


def test_a_restarted_planner_is_ready_for_its_first_request(cell):
    (old := cell.processes.pop("view")).send_signal(signal.SIGINT)
    old.wait()
    cell.wait(lambda: not cell.count_services("/se3flow/next_best_view"), "the service to go")
    cell.processes |= cell.start_nodes("view")
    outcome = cell.call(srv.NextBestView, "next_best_view").outcome
    assert outcome.code in (Code.OK, Code.NO_VIEW_HELPS), outcome.message


def test_grasp_lifts_the_mug_through_libfranka(cell):
    view = action.MoveHand.Goal().pose
    view.header.frame_id = panda.BASE_FRAME
    view.pose = messages.to_pose(kinematics.forward(World(SEED).data.qpos[:7]))
    assert cell.run(action.MoveHand, "move_hand", pose=view).outcome.code == Code.OK
    outcome = cell.run(action.Grasp, "grasp").outcome
    assert outcome.code == Code.OK, outcome.message
    assert cell.server("status")["height"] > 0.1
