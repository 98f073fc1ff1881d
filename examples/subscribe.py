"""Print where an object is: python examples/subscribe.py [NAME]"""

import sys
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException

from se3flow_ros.msg import Belief


def show(belief):
    if belief.state != Belief.TRACKING:
        print(f"Not tracked. {belief.reason}", flush=True)
        return
    at = belief.modes[0].pose.pose.position
    print(
        f"({at.x:.3f}, {at.y:.3f}, {at.z:.3f}) in {belief.header.frame_id}, "
        f"confidence {belief.confidence:.2f}",
        flush=True,
    )


rclpy.init()
node, name = rclpy.create_node("listener"), sys.argv[1] if len(sys.argv) > 1 else "mug"
node.create_subscription(Belief, f"/se3flow/objects/{name}/belief", show, 1)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
