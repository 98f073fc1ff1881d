"""The real arm's node alone, as on a real-time PC. It needs no torch, and starts disabled."""

from se3flow_ros.nodes import launching


def generate_launch_description():
    return launching.describe(["robot", "model", "remote"], launching.arm)
