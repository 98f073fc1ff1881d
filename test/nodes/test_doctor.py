"""The doctor, on a camera that delivers late."""

import threading

import pytest
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ros_support import Probe
from se3flow_ros.nodes import graph, images
from se3flow_ros.nodes.checkup import Examiner


@pytest.mark.parametrize(("interval", "age", "level"), [(2.0, 1.5, "ok"), (0.1, 5.0, "fault")])
def test_a_slow_camera_is_told_from_a_wrong_clock(config, shown, interval, age, level):
    probe, done = Probe({}), threading.Event()
    kinds = {graph.COLOUR: Image, graph.DEPTH: Image, graph.CAMERA_INFO: CameraInfo}
    colour, depth, info = (probe.create_publisher(kinds[topic], topic, 2) for topic in kinds)

    def publish():
        while not done.wait(interval):
            stamp = probe.get_clock().now() - Duration(seconds=age)
            header = Header(stamp=stamp.to_msg(), frame_id="lens")
            colour.publish(images.to_image(header, shown.frame.colour, "rgb8"))
            depth.publish(images.to_image(header, shown.frame.depth, "32FC1"))
            info.publish(images.to_camera_info(header, shown.frame))

    (camera := threading.Thread(target=publish)).start()
    try:
        doctor = Examiner(list(kinds))
    finally:
        done.set()
        camera.join()
    found = [(one.subject, one.level) for one in doctor.findings()]
    doctor.destroy_node()
    probe.destroy_node()
    assert found[:4] == [("topics", "ok")] * 3 + [("clocks", level)]
