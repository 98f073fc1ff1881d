"""The arm node, through franky, against franky-sim. The probe stands in for perception."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool, Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from franka_server import SEED, rim, serving
from ros_support import Probe
from se3flow_ros import action, msg, srv
from se3flow_ros.errors import Code
from se3flow_ros.frames.poses import shift
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.nodes import graph, messages
from se3flow_ros.nodes.base import LATCHED
from se3flow_ros.nodes.watchdog import Heartbeat
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sim.world import World
from support import belief_of

PHASES = ["looking", "planning", "moving", "approaching", "closing", "lifting", "holding"]
COMMANDER = """
import sys, rclpy
from se3flow_ros import action
from se3flow_ros.nodes.client import Client
rclpy.init()
Client().run(action.Home, "home", lambda phase: print(phase, flush=True))
"""


class Operator(Probe):
    def __init__(self, processes, server, mug):
        super().__init__(processes)
        self.timeout, self.server, self.world = 30, server, World(SEED)
        self.belief, self.seeing = belief_of(mug, [self.world.true_pose()]), True
        self.joints = self.listen(JointState, "joint_states", 1)
        self._mount = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._objects = self.create_publisher(msg.Objects, "objects", LATCHED)
        for topic, message in {
            graph.LENS: String(data="lens"),
            graph.UNSEEN: messages.to_cloud(Header(), np.zeros((0, 3))),
        }.items():
            kind = PointCloud2 if topic == graph.UNSEEN else type(message)
            self.create_publisher(kind, topic, LATCHED).publish(message)
        beliefs = self.create_publisher(msg.Belief, "objects/mug/belief", 1)
        self.create_timer(
            0.2,
            lambda: (
                self.seeing
                and beliefs.publish(messages.to_belief(self.header(), "mug", self.belief))
            ),
        )
        self.create_service(srv.PlanGrasps, "plan_grasps", self._plan)
        self.next(self.joints)

    def announce(self):
        self._objects.publish(msg.Objects(names=["mug"], folders=["demo_mug"]))

    def header(self):
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=panda.BASE_FRAME)

    def mount(self, T_tcp_camera):
        link = messages.to_transform(self.header().stamp, panda.TCP_FRAME, "lens", T_tcp_camera)
        self.wait(self._mount.get_subscription_count, "the arm to listen for transforms")
        self._mount.publish(TFMessage(transforms=[link]))

    def enable(self):
        return self.call(SetBool, "arm/enable", data=True)

    def pose(self, T):
        return PoseStamped(header=self.header(), pose=messages.to_pose(T))

    def hand(self):
        return kinematics.forward(np.array(self.server("status")["joints"][:7]))

    def until(self, moving):
        self.wait(lambda: self.server("status")["moving"] == moving, f"moving to be {moving}")

    def begin(self, **move):
        """A goal that has begun to move the arm."""
        pose = self.pose(shift(**move) @ self.hand())
        goal = self.start(action.MoveHand, "move_hand", lambda _: None, pose=pose)
        self.until(moving=True)
        return goal

    def outcome(self, goal):
        return self.result(goal.get_result_async(), "the result").result.outcome

    def refused(self, kind, name, **goal):
        self.server("take_trace")
        outcome = self.run(kind, name, **goal).outcome
        assert not self.server("take_trace")
        return outcome

    def _plan(self, request, response):
        response.grasps = [messages.to_grasp(self.header(), Grasp(rim(self.world), 0.005, 0.99))]
        return response


@contextmanager
def operating(config, mug, **more):
    with serving("rim") as server:
        parameters = {
            "arm.driver": "franky",
            "arm.stale": 1.0,
            "franka.address": server.address,
            "franka.realtime": False,
            "franka.dynamics": 0.4,
            "cell.robot": "fr3",
            "pick.hold": 0.5,
            "pick.forces": ["cup=10", "mug=33"],
        }
        with graph.running(["arm"], config, ["parameters.yaml"], parameters | more) as processes:
            operator = Operator(processes, server, mug)
            try:
                yield operator
            finally:
                operator.destroy_node()


@pytest.fixture(scope="module")
def cell(config, mug):
    """The tests share it, and the first ones find it as it starts."""
    with operating(config, mug) as operator:
        operator.announce()
        yield operator


@pytest.fixture
def ready(cell):
    cell.mount(panda.T_TCP_CAMERA)
    assert cell.enable().success
    assert cell.run(action.Release, "release").outcome.code == Code.OK
    cell.server("place_mug")
    return cell


def test_a_new_arm_node_waits_to_hear_the_objects(config, mug):
    with operating(config, mug) as operator:
        goal = operator.start(action.Grasp, "grasp", lambda _: None, object="cup", dry_run=True)
        operator.announce()
        assert "not one of the objects: mug" in operator.outcome(goal).message


def test_a_destroyed_client_leaves_no_listener_whose_end_would_stop_a_goal(cell):
    feedback, other = "/se3flow/release/_action/feedback", Probe()
    before = cell.count_subscribers(feedback)
    other.run(action.Release, "release")
    assert cell.count_subscribers(feedback) == before + 1
    other.destroy_node()
    cell.wait(lambda: cell.count_subscribers(feedback) == before, "its listener to go")


def test_nothing_moves_until_it_is_armed(cell):
    for kind, name in ((action.Home, "home"), (action.Grasp, "grasp"), (action.Release, "release")):
        assert cell.refused(kind, name).code == Code.DISABLED


def test_a_missing_or_identity_calibration_refuses_the_goal(cell):
    assert "se3flow calibrate" in cell.refused(action.Grasp, "grasp", dry_run=True).message
    cell.mount(np.eye(4))
    outcome = cell.refused(action.Grasp, "grasp", dry_run=True)
    assert outcome.code == Code.NOT_READY and "placeholder" in outcome.message


def test_a_dry_run_draws_the_pick_and_moves_nothing(cell):
    cell.mount(panda.T_TCP_CAMERA)
    drawings = cell.listen(MarkerArray, "markers")
    assert cell.refused(action.Grasp, "grasp", dry_run=True).code == Code.OK
    line = cell.wait(lambda: drawings, "the plan")[0].markers[0]
    places = np.array([[point.x, point.y, point.z] for point in line.points])
    assert np.linalg.norm(places - rim(cell.world)[:3, 3], axis=1).min() < 0.001
    assert np.allclose(places[0], cell.hand()[:3, 3], atol=0.002)


def test_targets_outside_the_workspace_or_not_numbers_are_refused(ready):
    for move in ({"x": -1.0}, {"z": -0.3}):
        target = ready.pose(shift(**move) @ ready.hand())
        outcome = ready.refused(action.MoveHand, "move_hand", pose=target)
        assert outcome.code == Code.UNREACHABLE and "outside the workspace" in outcome.message
    target = ready.pose(ready.hand())
    target.pose.position.x = float("nan")
    assert ready.refused(action.MoveHand, "move_hand", pose=target).code == Code.BAD_INPUT
    assert ready.refused(action.MoveToView, "move_to_view", view=target).code == Code.BAD_INPUT
    assert ready.refused(action.Grasp, "grasp", force=float("nan")).code == Code.BAD_INPUT


def test_a_stale_belief_refuses_the_goal(ready):
    ready.seeing = False
    outcome, ready.seeing = ready.refused(action.Grasp, "grasp"), True
    assert outcome.code == Code.NOT_READY and "stale" in outcome.message


@pytest.mark.parametrize("phase", PHASES)
def test_cancel_stops_within_100_ms_in_each_phase(ready, phase):
    if phase == "moving":
        ready.run(action.MoveHand, "move_hand", pose=ready.pose(shift(z=0.1) @ ready.hand()))
    phases, before = [], np.array(ready.server("status")["joints"])
    ready.server("take_trace")
    # Without an answer to its look or to its question, the goal stays in that phase.
    ready.seeing = phase != "looking"
    if phase == "planning":
        ready.destroy_service(next(one for one in ready.services if "plan_grasps" in one.srv_name))
    goal = ready.start(action.Grasp, "grasp", phases.append)
    ready.wait(lambda: phase in phases, phase)
    if travels := phase in PHASES[2:6]:
        before = np.array(ready.server("status")["joints"])
        ready.wait(
            lambda: np.abs(ready.server("status")["joints"] - before).max() > 0.003, "motion"
        )
    asked = time.monotonic()
    goal.cancel_goal_async()
    assert ready.outcome(goal).code == Code.CANCELLED and phases[-1] == phase
    ready.seeing, status = True, ready.server("status")
    if phase == "planning":
        ready.create_service(srv.PlanGrasps, "plan_grasps", ready._plan)
    assert not status["moving"]
    if travels:
        assert ready.server("stop_delay", asked) < 100
    elif phase == "holding":
        assert status["height"] > 0.1 and status["grips"][-1] == 33
    else:
        assert not ready.server("take_trace")


def test_fingers_that_close_on_nothing_do_not_lift(ready):
    ready.server("place_mug", 0.3)
    phases = []
    outcome = ready.run(action.Grasp, "grasp", phases.append, force=21.0).outcome
    assert outcome.code == Code.EMPTY_HAND and phases[-1] == "closing"
    assert ready.server("status")["grips"][-1] == 21


def test_a_second_goal_is_refused_and_the_first_goes_on(ready):
    height, goal = ready.hand()[2, 3], ready.begin(z=0.2)
    assert ready.run(action.Home, "home").outcome.code == Code.BUSY
    assert ready.outcome(goal).code == Code.OK
    assert ready.hand()[2, 3] == pytest.approx(height + 0.2, abs=0.003)


def test_a_reflex_disarms_until_recovery_and_a_new_enable(ready):
    goal = ready.begin(y=0.2)
    ready.server("reflex")
    outcome = ready.outcome(goal)
    assert outcome.code == Code.FAULT and "reflex" in outcome.message
    assert not ready.enable().success and ready.refused(action.Home, "home").code == Code.FAULT
    assert ready.call(Trigger, "arm/recover").success
    assert ready.refused(action.Home, "home").code == Code.DISABLED


def test_the_user_stop_or_a_second_arm_node_disarms(ready):
    ready.server("set_mode", "kUserStopped")
    ready.wait(lambda: not ready.enable().success, "the refusal")
    ready.server("set_mode", None)
    assert ready.refused(action.Home, "home").code == Code.DISABLED
    twin = Heartbeat(ready, "arm in simulation")
    ready.wait(lambda: "Another arm node" in ready.enable().message, "the refusal")
    twin.end()
    ready.wait(lambda: ready.enable().success, "the twin's end")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_arm_stops_when_its_commander_ends(config, mug, ready, how):
    far = ready.pose(shift(y=0.45, z=0.1) @ rim(ready.world))
    assert ready.run(action.MoveHand, "move_hand", pose=far).outcome.code == Code.OK
    with subprocess.Popen([sys.executable, "-c", COMMANDER], stdout=subprocess.PIPE) as commander:
        ready.until(moving=True)
        commander.send_signal(how)
    ready.until(moving=False)
    assert np.abs(ready.server("status")["joints"][:7] - panda.HOME).max() > 0.05
    ready.wait(lambda: ready.run(action.Release, "release").outcome.code == Code.OK, "the end")


def test_a_stalled_robot_is_a_fault_that_outlasts_the_stall(ready):
    goal = ready.begin(y=-0.3)
    ready.server.process.send_signal(signal.SIGSTOP)
    outcome = ready.outcome(goal)
    ready.server.process.send_signal(signal.SIGCONT)
    assert outcome.code == Code.FAULT and ready.diagnosis("stopped answering")
    ready.until(moving=False)
    assert ready.refused(action.Home, "home").code == Code.FAULT
    assert ready.call(Trigger, "arm/recover").success


def test_ctrl_c_stops_the_arm_before_the_node_ends(ready):
    ready.begin(y=-0.3)
    asked, node = time.monotonic(), ready.processes.pop("arm")
    node.send_signal(signal.SIGINT)
    assert node.wait(20) == 0 and ready.server("stop_delay", asked) is not None
    ready.processes["arm"] = node


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({}, "robot:="), ({"arm.enabled": True}, "cannot start enabled")],
)
def test_unsafe_parameters_do_not_start(config, capfd, parameters, cause):
    with graph.running(["arm"], config, [], {"arm.driver": "franky"} | parameters) as processes:
        assert processes["arm"].wait(30) == 2
    assert cause in capfd.readouterr().err
