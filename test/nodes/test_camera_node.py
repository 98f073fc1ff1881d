import os

import pytest
from sensor_msgs.msg import Image

from ros_support import Probe
from se3flow_ros.nodes import graph
from se3flow_ros.sensing.messages import from_colour, from_depth, seconds
from support import STAND_INS


def test_the_zeds_frames_are_published_with_the_stamp_of_their_capture(config, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(STAND_INS), prepend=os.pathsep)
    parameters = {"camera.source": "zed", "zed.resolution": "VGA"}
    with graph.running(["camera"], config, ["parameters.yaml"], parameters) as processes:
        probe = Probe(processes)
        colour, depth = (probe.next(probe.listen(Image, t)) for t in (graph.COLOUR, graph.DEPTH))
        age = probe.get_clock().now().nanoseconds / 1e9 - seconds(depth.header)
        probe.destroy_node()
    assert from_colour(colour)[9, 9].tolist() == [250, 120, 20] and age > 0.059
    assert from_depth(depth)[9, 9] == pytest.approx(1.0, abs=0.51)
    assert processes["camera"].returncode == 0
