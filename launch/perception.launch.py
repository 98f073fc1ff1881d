"""Tracked poses from a ZED, or from any camera's topics. Nothing here can move an arm."""

from se3flow_ros.nodes import launching


def generate_launch_description():
    return launching.describe([*launching.SENSING, "use_sim_time"], launching.perception)
