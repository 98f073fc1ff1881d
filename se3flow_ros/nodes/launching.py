"""What the launch files are made of. Imports no torch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.launch_description import LaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import graph

PACKAGE = "se3flow_ros"
CONFIG = get_package_share_path(PACKAGE) / "config"
TOPICS = {"color": graph.COLOUR, "depth": graph.DEPTH, "camera_info": graph.CAMERA_INFO}
PRESETS = ", ".join(filter(None, graph.CAMERAS))
ARGUMENTS = {
    "objects": "prepared objects, as NAME=FOLDER,NAME=FOLDER",
    "camera": f"a preset for the next three: {PRESETS}",
    "color": "the colour image's topic",
    "depth": "the topic of the depth that is registered to it",
    "camera_info": "the colour camera's info",
    "calibration": "the file from `se3flow calibrate`, unless the camera is on /tf already",
    "output_frame": "the frame of the poses; the image's own if empty",
    "sam2": "false to do without the mask node, as with a segmenter of your own",
    "use_sim_time": "true to follow /clock, as from `ros2 bag play --clock`",
    "robot": "the robot's FCI address",
    "model": "panda or fr3",
    "remote": "true to let other machines reach the arm node, and so move the arm",
    "seed": "of the simulated cell",
    "board": "true to lay the calibration board on the simulated table",
    "params": "a parameter file of your own",
    "rviz": "true to start RViz",
}
"""An argument that is left empty leaves its parameter as the files have it."""
SENSING = list(ARGUMENTS)[:8]


def describe(arguments: Sequence[str], start: Callable[[Any], list[Any]]) -> Any:
    """A launch with these arguments, `params` and `rviz`."""

    def rviz(context: Any) -> list[Any]:
        options = ["-d", str(CONFIG / "se3flow.rviz")]
        wanted = flag(context, "rviz")
        return [Node(package="rviz2", executable="rviz2", arguments=options)] if wanted else []

    declared = [
        DeclareLaunchArgument(name, default_value="", description=ARGUMENTS[name])
        for name in (*arguments, "params", "rviz")
    ]
    return LaunchDescription([*declared, *(OpaqueFunction(function=one) for one in (start, rviz))])


def flag(context: Any, name: str) -> bool | str:
    """A true or false argument, or "" if it was not given."""
    if not context.launch_configurations.get(name):
        return ""
    return bool(evaluate_condition_expression(context, [LaunchConfiguration(name)]))


def perception(context: Any, more: Sequence[str] = ()) -> list[Any]:
    """The nodes from the camera to the poses, and `more`."""
    given = context.launch_configurations
    if (preset := graph.CAMERAS.get(given["camera"])) is None:
        raise Se3FlowError(f"camera:={given['camera']} is not one of {PRESETS}.")
    arguments = {
        "pose.objects": [entry.strip() for entry in given["objects"].split(",") if entry],
        "pose.output_frame": given["output_frame"],
        "hand_eye.file": given["calibration"] and str(existing(given["calibration"])),
        "cell.robot": given.get("model", ""),
        "use_sim_time": flag(context, "use_sim_time"),
    }
    remappings = [
        (topic, given[name] or usual)
        for (name, topic), usual in zip(TOPICS.items(), preset, strict=True)
    ]
    names = ["pose"] if flag(context, "sam2") is False else [*graph.PERCEPTION]
    if given["camera"] == "zed":
        names, arguments = ["camera", *names], arguments | {"camera.source": "zed"}
    return nodes(context, [*names, *more], ["parameters.yaml"], arguments, remappings)


def arm(context: Any) -> list[Any]:
    """The real arm's node."""
    given = context.launch_configurations
    arguments = {
        "arm.driver": "franky",
        "arm.remote": flag(context, "remote"),
        "franka.address": given["robot"],
        "cell.robot": given["model"],
    }
    return nodes(context, ["arm"], ["parameters.yaml"], arguments)


def nodes(
    context: Any,
    names: Sequence[str],
    files: Sequence[str],
    arguments: dict[str, Any],
    remappings: Sequence[tuple[str, str]] = (),
) -> list[Any]:
    """Our `files`, then the user's, then the `arguments` that are not empty: the later wins."""
    parameters: list[Any] = [CONFIG / file for file in files]
    if own := context.launch_configurations["params"]:
        parameters.append(str(existing(own)))
    parameters.append({name: value for name, value in arguments.items() if value not in ("", [])})
    return [
        Node(
            package=PACKAGE,
            executable=name,
            namespace=graph.NAMESPACE,
            parameters=parameters,
            remappings=list(remappings),
            additional_env=graph.node_environment(name, CONFIG, names),
            output="screen",
        )
        for name in names
    ]


def existing(name: str) -> Path:
    """launch_ros would only warn of a missing parameter file, and go on with the defaults."""
    if not (path := Path(name).expanduser()).is_file():
        raise Se3FlowError(f"The file {path} does not exist.")
    return path.resolve()
