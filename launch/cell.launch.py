"""A real cell: camera, poses, planners and, with `robot:=`, the arm. It starts disabled."""

from se3flow_ros.nodes import graph, launching


def start(context):
    nodes = launching.perception(context, graph.PLANNERS)
    return nodes + launching.arm(context) if context.launch_configurations["robot"] else nodes


def generate_launch_description():
    return launching.describe([*launching.SENSING, "robot", "model", "remote"], start)
