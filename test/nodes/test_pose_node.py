"""The pose node alone, fed by a best-effort camera and the user's own masks."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ros_support import Probe
from se3flow_ros import msg, srv
from se3flow_ros.errors import Code
from se3flow_ros.frames.poses import shift
from se3flow_ros.nodes import graph, images, messages
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.messages import seconds
from support import errors

WINDOW = np.s_[200:520, 460:820]


@pytest.fixture(scope="module")
def probe(config, weights):
    parameters = {"pose.objects": ["mug=demo_mug"], "pose.output_frame": "world"}
    # With no /clock this is a paused bag, and all must go by the images' stamps.
    parameters["use_sim_time"] = True
    with graph.running(["pose"], config, ["parameters.yaml"], parameters) as processes:
        probe = Probe(processes)
        probe.beliefs = probe.listen(msg.Belief, "objects/mug/belief")
        yield probe
        probe.destroy_node()


@pytest.fixture
def feed(probe, shown):
    """Publishes frames, with any of their arrays replaced, while the camera slides along x."""
    K = shown.frame.intrinsics.K - [[0, 0, WINDOW[1].start], [0, 0, WINDOW[0].start], [0, 0, 0]]
    frame = Frame(shown.frame.colour[WINDOW], shown.frame.depth[WINDOW], Intrinsics(K))
    arrays = {
        graph.COLOUR: (frame.colour[..., [2, 1, 0, 0]], "bgra8"),
        graph.DEPTH: (np.nan_to_num(frame.depth * 1000, posinf=0).astype(np.uint16), "16UC1"),
        "objects/mug/mask": (shown.mask[WINDOW].astype(np.uint8), "mono8"),
    }
    outputs = {
        topic: probe.create_publisher(Image, topic, qos_profile_sensor_data) for topic in arrays
    }
    info = probe.create_publisher(CameraInfo, graph.CAMERA_INFO, qos_profile_sensor_data)
    tf = probe.create_publisher(TFMessage, "/tf", 10)

    def publish():
        header = Header(stamp=probe.get_clock().now().to_msg(), frame_id="lens")
        pose = shift(x=seconds(header) % 100)
        tf.publish(
            TFMessage(transforms=[messages.to_transform(header.stamp, "world", "lens", pose)])
        )
        info.publish(images.to_camera_info(header, frame))
        for topic, (values, encoding) in arrays.items():
            outputs[topic].publish(images.to_image(header, values, encoding))

    timer = probe.create_timer(0.2, publish)
    yield arrays
    probe.destroy_timer(timer)
    for publisher in (*outputs.values(), info, tf):
        probe.destroy_publisher(publisher)


def test_silence_is_diagnosed(probe):
    status = probe.diagnosis("Nothing arrives on /se3flow/camera/color/image")
    assert status.name == "/se3flow/pose"


def test_the_pose_uses_the_camera_pose_at_the_images_stamp(probe, feed, shown):
    pose = probe.next(probe.listen(PoseWithCovarianceStamped, "objects/mug/pose"))
    truth = shift(x=seconds(pose.header) % 100) @ shown.truth
    angle, distance = errors(messages.from_pose(pose.pose.pose), truth)
    assert pose.header.frame_id == "world" and angle < 5 and distance < 0.01
    assert np.linalg.eigvalsh(pose.pose.covariance.reshape(6, 6)).min() > 0


@pytest.mark.parametrize(
    ("topic", "spoil", "complaint"),
    [
        ("objects/mug/mask", np.zeros_like, "The mask is empty"),
        (
            "objects/mug/mask",
            lambda values: values[::2, ::2],
            "is 180x160 but the colour image is 360x320",
        ),
        (graph.DEPTH, lambda values: values[::2, ::2], "depth image is 180x160"),
        (graph.COLOUR, lambda values: values[..., :2], "does not fit"),
    ],
)
def test_a_bad_frame_is_explained_and_the_node_lives_on(probe, feed, topic, spoil, complaint):
    good = feed[topic]
    feed[topic] = spoil(good[0]), good[1]
    assert probe.diagnosis(complaint).level == DiagnosticStatus.WARN
    if topic.endswith("mask"):
        assert probe.next(probe.beliefs, lambda belief: not belief.hypotheses).reason
    feed[topic] = good
    assert probe.next(probe.beliefs, lambda belief: belief.hypotheses).state == msg.Belief.TRACKING


def test_objects_come_and_go(probe, feed):
    def add(name, folder):
        return probe.call(srv.AddObject, "add_object", name=name, folder=folder).outcome

    assert "not a prepared object" in add("cup", "/no/such/folder").message
    assert "cannot name a topic" in add("025-mug", "demo_mug").message
    assert "already" in add("mug", "demo_mug").message
    assert probe.call(srv.RemoveObject, "remove_object", name="mug").outcome.code == Code.OK
    assert add("mug", "demo_mug").code == Code.OK
    assert probe.next(probe.beliefs, lambda belief: belief.hypotheses).confidence > 0.9
