"""Plan a pick, and do it if told to: python examples/grasp.py [--move]"""

import sys

import rclpy

from se3flow_ros import action, msg
from se3flow_ros.nodes.client import Client

rclpy.init()
# A pick at a tenth of the arm's speed can take minutes.
client, moving = Client(timeout=600), "--move" in sys.argv
result = client.run(action.Grasp, "grasp", print, dry_run=not moving)
if result.outcome.code != msg.Outcome.OK:
    sys.exit(result.outcome.message)
if result.views and not moving:
    print("Another view comes first. RViz shows the way there.")
else:
    print(f"{'Lifted' if moving else 'Planned'}, with a chance of {result.grasp.chance:.0%}.")
