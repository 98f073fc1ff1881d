"""Ask where to look next, and go there if told to: python examples/view.py [--move]"""

import sys

import rclpy

from se3flow_ros import action, msg, srv
from se3flow_ros.nodes.client import Client

rclpy.init()
client = Client()
answer = client.call(srv.NextBestView, "next_best_view")
if answer.outcome.code != msg.Outcome.OK:
    sys.exit(answer.outcome.message)
best = answer.views[0]
print(f"The best of {len(answer.views)} views leaves a trace of {best.expected_trace:.4f} rad².")
moved = client.run(
    action.MoveToView, "move_to_view", print, view=best.pose, dry_run="--move" not in sys.argv
)
sys.exit(moved.outcome.message or None)
