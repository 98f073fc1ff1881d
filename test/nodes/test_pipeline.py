"""Six nodes in six processes. The tests share one world, and the last of them moves the mug."""

import subprocess
import sys

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseArray, PoseStamped
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

from ros_support import Probe
from se3flow_ros import action, msg, srv
from se3flow_ros.adapters.bag import Bag
from se3flow_ros.cli.main import main
from se3flow_ros.errors import Code
from se3flow_ros.frames.poses import make_pose, orbit
from se3flow_ros.nodes import graph, messages
from se3flow_ros.nodes.base import LATCHED
from se3flow_ros.robot import panda
from se3flow_ros.sensing.messages import seconds
from se3flow_ros.sim.world import LiftJudge, World
from support import errors

SEED = 202


@pytest.fixture(scope="module")
def probe(config, weights):
    with graph.running(
        graph.PIPELINE, config, graph.SIMULATION_FILES, {"sim.seed": SEED}
    ) as processes:
        probe = Probe(processes)
        probe.joints = probe.listen(JointState, "joint_states", 1)
        probe.next(probe.listen(msg.Belief, "objects/mug/belief"), lambda belief: belief.hypotheses)
        yield probe
        probe.destroy_node()
    assert [process.returncode for process in processes.values()] == [0] * 6


def posture(probe, after=0.0):
    due = probe.get_clock().now().nanoseconds / 1e9 + after
    return np.array(probe.next(probe.joints, lambda m: seconds(m.header) > due).position[:7])


def settled(probe, kind, name):
    """A planner may start later than the first belief."""

    def ask():
        answer = probe.call(kind, name)
        return answer if answer.outcome.code != Code.NOT_READY else None

    return probe.wait(ask, name)


def test_the_hypotheses_spread_over_yaw(probe):
    array = probe.next(probe.listen(PoseArray, "objects/mug/hypotheses"))
    poses = np.array([messages.from_pose(pose) for pose in array.poses])
    assert array.header.frame_id == panda.BASE_FRAME and len(poses) == 50
    assert np.abs(poses[:, :3, 3] - World(SEED).true_pose()[:3, 3]).max() < 0.015
    assert (poses[:, :3, 0] @ poses[:, :3, 0].T).min() < np.cos(np.radians(45))


def test_the_services_answer_without_moving_the_arm(probe):
    views = settled(probe, srv.NextBestView, "next_best_view").views
    assert views[0].expected_trace < 0.2 * max(view.expected_trace for view in views)
    grasp = settled(probe, srv.PlanGrasps, "plan_grasps").grasps[0]
    assert grasp.chance > 0.8 and grasp.pregrasp.pose.position.z > grasp.pose.pose.position.z
    assert np.allclose(posture(probe), World(SEED).data.qpos[:7], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("subscribe", "in panda_link0"),
        ("view", "leaves a trace"),
        ("grasp", "Planned"),
        ("hand_over", "/pick_waypoints"),
    ],
)
def test_the_examples_work_and_move_nothing_unasked(probe, config, name, words):
    command = [sys.executable, config.parent / f"examples/{name}.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        found = any(words in line for line in example.stdout)
        example.terminate()
    assert found and np.allclose(posture(probe), World(SEED).data.qpos[:7], atol=1e-3)


def test_bad_requests_say_what_is_wrong(probe):
    unknown = probe.call(srv.NextBestView, "next_best_view", object="cup").outcome
    assert unknown.code == Code.BAD_INPUT and "mug" in unknown.message
    assert "outside" in probe.call(srv.Prompt, "prompt", coordinates=[5000.0, 1.0]).outcome.message
    assert probe.call(srv.Prompt, "prompt", coordinates=[640.0, 380.0]).outcome.code == Code.OK


def test_a_view_under_the_table_is_refused(probe):
    view = PoseStamped(pose=messages.to_pose(orbit(np.array([0.5, 0, 0]), 0.3, 2.0, -0.3)))
    view.header.frame_id = panda.BASE_FRAME
    assert probe.run(action.MoveToView, "move_to_view", view=view).outcome.code == Code.UNREACHABLE


def test_a_disabled_arm_takes_no_goal(probe):
    before = posture(probe)
    probe.call(SetBool, "arm/enable", data=False)
    assert probe.run(action.Home, "home").outcome.code == Code.DISABLED
    probe.call(SetBool, "arm/enable", data=True)
    assert np.allclose(posture(probe, after=0.3), before, atol=1e-3)


def test_cancel_stops_the_arm_and_a_second_goal_is_refused(probe):
    before = posture(probe)
    goal = probe.start(action.Home, "home", lambda phase: None)
    assert probe.run(action.Release, "release").outcome.code == Code.BUSY
    probe.next(probe.joints, lambda m: np.abs(m.position[:7] - before).max() > 0.02)
    probe.result(goal.cancel_goal_async(), "the cancel")
    ended = probe.result(goal.get_result_async(), "the result")
    assert (ended.status, ended.result.outcome.code) == (GoalStatus.STATUS_CANCELED, Code.CANCELLED)
    stopped = posture(probe, after=0.4)
    assert np.allclose(posture(probe, after=0.5), stopped, atol=1e-3)
    assert np.abs(stopped - panda.HOME).max() > 0.3


def test_the_best_views_collapse_the_spread(probe):
    beliefs = probe.listen(msg.Belief, "objects/mug/belief")

    def look():
        since = probe.get_clock().now().nanoseconds / 1e9
        return probe.next(
            beliefs, lambda m: m.hypotheses and m.settled and seconds(m.header) > since
        )

    spreads = [messages.from_belief(look()).spread()]
    while spreads[-1] > 0.1 and len(spreads) < 6:
        code = probe.run(action.MoveToView, "move_to_view").outcome.code
        assert code in (Code.OK, Code.NO_VIEW_HELPS)
        spreads.append(messages.from_belief(look()).spread())
    assert spreads[-1] < 0.15


def test_a_bag_of_the_graph_replays_to_the_same_pose(probe, tmp_path):
    kinds = {graph.COLOUR: Image, graph.DEPTH: Image, graph.CAMERA_INFO: CameraInfo}
    kinds = {f"/se3flow/{topic}": kind for topic, kind in kinds.items()}
    kinds |= {"/tf": TFMessage, "/tf_static": TFMessage}
    store, heard = get_typestore(Stores.ROS2_JAZZY), []
    subscriptions = [
        probe.create_subscription(
            kind,
            topic,
            lambda raw, topic=topic: heard.append((topic, raw)),
            LATCHED if topic == "/tf_static" else 50,
            raw=True,
        )
        for topic, kind in kinds.items()
    ]
    probe.wait(lambda: sum(topic.endswith(graph.DEPTH) for topic, _ in heard) > 5, "images")
    live = messages.from_belief(probe.next(probe.listen(msg.Belief, "objects/mug/belief")))
    for subscription in subscriptions:
        probe.destroy_subscription(subscription)
    with Writer(tmp_path / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        names = {
            t: f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}" for t, kind in kinds.items()
        }
        ways = {t: writer.add_connection(t, name, typestore=store) for t, name in names.items()}
        for time, (topic, raw) in enumerate(heard):
            writer.write(ways[topic], time, raw)

    assert main(["track", "demo_mug", str(tmp_path / "bag"), "--out", str(tmp_path / "a.csv")]) == 0
    R, t = (
        np.array(cell.split(), float)
        for cell in (tmp_path / "a.csv").read_text().splitlines()[-1].split(",")[4:6]
    )
    camera = list(Bag(tmp_path / "bag"))[2].T_world_camera
    angle, distance = errors(camera @ make_pose(R.reshape(3, 3), t / 1000), live.pose)
    assert angle < 5 and distance < 0.008


def test_the_table_the_mug_and_the_arm_are_no_obstacles(probe):
    clouds = probe.listen(PointCloud2, "obstacles")
    assert len(messages.from_cloud(probe.next(clouds))) < 30


def test_grasp_lifts_the_mug(probe):
    world, judge, phases = World(SEED), LiftJudge(), []

    def watch(state):
        world.set_state(np.array(state.qpos))
        judge.watch(world, state.time)

    probe.create_subscription(msg.SimState, "sim/state", watch, 50)
    result = probe.run(action.Grasp, "grasp", phases.append)
    assert result.outcome.code == Code.OK, result.outcome.message
    assert result.grasp.chance > 0.7 and phases[-2:] == ["lifting", "holding"]
    assert judge.lifted
    assert probe.run(action.Grasp, "grasp").outcome.code == Code.BUSY
    assert probe.run(action.Home, "home").outcome.code == Code.OK
    assert judge.lifted and np.allclose(posture(probe), panda.HOME, atol=0.01)
    assert probe.run(action.Release, "release").outcome.code == Code.OK
    probe.wait(lambda: not judge.lifted, "the mug to fall")
