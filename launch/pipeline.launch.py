"""All six nodes, with the simulated cell. The arm moves only when it is sent a goal."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from se3flow_ros.nodes import graph, launching


def start(context):
    seed = context.launch_configurations["seed"]
    arguments = {"sim.seed": int(seed) if seed else ""}
    return launching.nodes(context, graph.PIPELINE, graph.SIMULATION_FILES, arguments)


def generate_launch_description():
    seed = DeclareLaunchArgument("seed", default_value="", description="of the simulated cell")
    return LaunchDescription([seed, *launching.common_arguments(), OpaqueFunction(function=start)])
