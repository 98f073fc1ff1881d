"""The installed launch files, under launch_pytest."""

# ruff: noqa: E402
import pytest

pytest.importorskip("launch_ros", reason="needs launch_ros, which the ROS wheels lack")
launch_pytest = pytest.importorskip("launch_pytest")

from ament_index_python import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ros_support import Probe
from se3flow_ros import msg, srv
from se3flow_ros.nodes import graph, images


def include(name, **arguments):
    source = PythonLaunchDescriptionSource(
        str(get_package_share_path("se3flow_ros") / "launch" / name)
    )
    launched = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([launched, launch_pytest.actions.ReadyToTest()])


@launch_pytest.fixture
def pipeline(weights):
    return include("pipeline.launch.py", seed="203")


@launch_pytest.fixture
def perception(weights):
    topics = {"camera": "realsense", "color": "/lab/rgb", "depth": "/lab/depth"}
    return include("perception.launch.py", objects="cup=demo_mug", **topics)


@pytest.fixture
def probe():
    probe = Probe()
    yield probe
    probe.destroy_node()


@pytest.mark.launch(fixture=pipeline)
def test_the_pipeline_starts_six_nodes_that_find_the_mug(probe):
    belief = probe.next(probe.listen(msg.Belief, "objects/mug/belief"), lambda m: m.hypotheses)
    assert belief.header.frame_id == "panda_link0"
    probe.wait(lambda: set(graph.PIPELINE) <= set(probe.get_node_names()), "the nodes")
    assert (
        probe.call(srv.NextBestView, "next_best_view", belief=belief).outcome.code
        != msg.Outcome.FAULT
    )


@pytest.mark.launch(fixture=perception)
def test_perception_works_on_the_users_topics(probe, shown):
    colour, depth = (
        probe.create_publisher(Image, topic, 2) for topic in ("/lab/rgb", "/lab/depth")
    )
    info = probe.create_publisher(CameraInfo, "/camera/camera/color/camera_info", 2)

    def publish():
        header = Header(stamp=probe.get_clock().now().to_msg(), frame_id="lens")
        info.publish(images.to_camera_info(header, shown.frame))
        depth.publish(images.to_image(header, shown.frame.depth, "32FC1"))
        colour.publish(images.to_image(header, shown.frame.colour, "rgb8"))

    probe.create_timer(0.5, publish)
    belief = probe.next(probe.listen(msg.Belief, "objects/cup/belief"), lambda m: m.hypotheses)
    assert belief.header.frame_id == "lens" and belief.confidence > 0.9
    assert "arm" not in probe.get_node_names()
