"""A stream that lacks one thing after another. The pose node names each, and then works."""

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ros_support import Probe
from se3flow_ros import msg
from se3flow_ros.frames.poses import shift
from se3flow_ros.nodes import graph, images, messages
from se3flow_ros.nodes.base import LATCHED


def test_each_lack_is_diagnosed_and_logged_once(config, shown, capfd):
    parameters = {"pose.objects": ["mug=demo_mug"], "pose.output_frame": "world"}
    with graph.running(["pose"], config, ["parameters.yaml"], parameters) as processes:
        probe, stream = Probe(processes), {"info": False, "lag": 1000.0, "depth": "infrared"}
        kinds = {graph.COLOUR: Image, graph.DEPTH: Image, graph.CAMERA_INFO: CameraInfo}
        colour, depth, info = (probe.create_publisher(kinds[topic], topic, 2) for topic in kinds)
        links, static = [], probe.create_publisher(TFMessage, "/tf_static", LATCHED)

        def join(parent, child, T):
            links.append(messages.to_transform(Header().stamp, parent, child, T))
            static.publish(TFMessage(transforms=links))

        def publish():
            header = Header(stamp=probe.get_clock().now().to_msg(), frame_id="lens")
            colour.publish(images.to_image(header, shown.frame.colour, "rgb8"))
            if stream["info"]:
                info.publish(images.to_camera_info(header, shown.frame))
            whole, part = divmod(header.stamp.nanosec + int(stream["lag"] * 1e9), 10**9)
            header.stamp.sec, header.stamp.nanosec = header.stamp.sec + whole, part
            header.frame_id = stream["depth"]
            depth.publish(images.to_image(header, shown.frame.depth, "32FC1"))

        log = []

        def expect(words):
            probe.diagnosis(words)
            probe.wait(lambda: log.append(capfd.readouterr().err) or words in "".join(log), "a log")
            assert "".join(log).count(words) == 1

        probe.create_timer(0.2, publish)
        expect("Nothing arrives on /se3flow/camera/camera_info")
        stream["info"] = True
        expect("depth the same as colour")
        stream["lag"] = 0.015
        expect("No transform joins 'lens' to 'world'")
        join("world", "lens", np.eye(4))
        join("lens", "infrared", shift(x=0.015))
        expect("registered to colour")
        stream["depth"] = "lens"
        probe.next(probe.listen(msg.Belief, "objects/mug/belief"), lambda belief: belief.hypotheses)
        probe.destroy_node()
