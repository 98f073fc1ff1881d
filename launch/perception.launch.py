"""Tracked poses from your own camera's topics. Nothing here can move an arm."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration

from se3flow_ros.nodes import graph, launching

TOPICS = {"color": graph.COLOUR, "depth": graph.DEPTH, "camera_info": graph.CAMERA_INFO}
ARGUMENTS = {
    "objects": ("", "prepared objects, as NAME=FOLDER,NAME=FOLDER"),
    "color": (graph.COLOUR, "the colour image's topic"),
    "depth": (graph.DEPTH, "the topic of the depth that is registered to it"),
    "camera_info": (graph.CAMERA_INFO, "the colour camera's info"),
    "output_frame": ("", "the frame of the poses; the image's own if empty"),
    "sam2": ("true", "false to do without the mask node, as with a segmenter of your own"),
}


def start(context):
    given = context.launch_configurations
    with_sam2 = evaluate_condition_expression(context, [LaunchConfiguration("sam2")])
    arguments = {
        "pose.objects": [entry.strip() for entry in given["objects"].split(",") if entry],
        "pose.output_frame": given["output_frame"],
    }
    remappings = [(topic, given[name]) for name, topic in TOPICS.items()]
    names = graph.PERCEPTION if with_sam2 else ["pose"]
    return launching.nodes(context, names, ["parameters.yaml"], arguments, remappings)


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription(
        [*declared, *launching.common_arguments(), OpaqueFunction(function=start)]
    )
