"""Hand a planned grasp to another motion planner: python examples/hand_over.py

It publishes three poses of panda_hand_tcp. Go to the first by any path, open the hand, move
straight to the second, close, and move straight to the third. With MoveIt those are one pose goal
and two Cartesian paths, and /se3flow/obstacles can feed its octomap.
"""

import sys
from contextlib import suppress
from copy import deepcopy

import rclpy
from geometry_msgs.msg import PoseArray
from rclpy.executors import ExternalShutdownException
from rclpy.qos import DurabilityPolicy, QoSProfile

from se3flow_ros import msg, srv
from se3flow_ros.nodes.client import Client

rclpy.init()
client = Client()
answer = client.call(srv.PlanGrasps, "plan_grasps")
if answer.outcome.code != msg.Outcome.OK:
    sys.exit(answer.outcome.message)
grasp = answer.grasps[0]
lifted = deepcopy(grasp.pose.pose)
lifted.position.z += 0.16

latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
output = client.create_publisher(PoseArray, "/pick_waypoints", latched)
poses = [grasp.pregrasp.pose, grasp.pose.pose, lifted]
output.publish(PoseArray(header=grasp.pose.header, poses=poses))
print(
    f"On /pick_waypoints: {1000 * grasp.width:.0f} mm wide, chance {grasp.chance:.0%}.", flush=True
)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(client)
