"""Tracked poses from a ZED, or from any camera's topics. Nothing here can move an arm."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import graph, launching

TOPICS = {"color": graph.COLOUR, "depth": graph.DEPTH, "camera_info": graph.CAMERA_INFO}
PRESETS = ", ".join(filter(None, graph.CAMERAS))
ARGUMENTS = {
    "objects": ("", "prepared objects, as NAME=FOLDER,NAME=FOLDER"),
    "camera": ("", f"a preset for the next three: {PRESETS}"),
    "color": ("", "the colour image's topic"),
    "depth": ("", "the topic of the depth that is registered to it"),
    "camera_info": ("", "the colour camera's info"),
    "output_frame": ("", "the frame of the poses; the image's own if empty"),
    "sam2": ("true", "false to do without the mask node, as with a segmenter of your own"),
    "use_sim_time": ("false", "true to follow /clock, as from `ros2 bag play --clock`"),
}


def start(context):
    given = context.launch_configurations
    with_sam2, sim_time = (
        evaluate_condition_expression(context, [LaunchConfiguration(name)])
        for name in ("sam2", "use_sim_time")
    )
    if (preset := graph.CAMERAS.get(given["camera"])) is None:
        raise Se3FlowError(f"camera:={given['camera']} is not one of {PRESETS}.")
    arguments = {
        "pose.objects": [entry.strip() for entry in given["objects"].split(",") if entry],
        "pose.output_frame": given["output_frame"],
        "use_sim_time": sim_time or "",
    }
    remappings = [
        (topic, given[name] or usual)
        for (name, topic), usual in zip(TOPICS.items(), preset, strict=True)
    ]
    names = [*graph.PERCEPTION] if with_sam2 else ["pose"]
    if given["camera"] == "zed":
        names, arguments = ["camera", *names], arguments | {"camera.source": "zed"}
    return launching.nodes(context, names, ["parameters.yaml"], arguments, remappings)


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription(
        [*declared, *launching.common_arguments(), OpaqueFunction(function=start)]
    )
