"""The launch files' common part."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_path
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import graph

PACKAGE = "se3flow_ros"
CONFIG = get_package_share_path(PACKAGE) / "config"


def common_arguments() -> list[Any]:
    """`params`, `rviz`, and the RViz that the latter starts."""
    return [
        DeclareLaunchArgument(
            "params", default_value="", description="a parameter file of your own"
        ),
        DeclareLaunchArgument("rviz", default_value="false", description="start RViz"),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(CONFIG / "se3flow.rviz")],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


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
        raise Se3FlowError(f"The parameter file {path} does not exist.")
    return path
