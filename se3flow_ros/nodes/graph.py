"""Which nodes make up the graph. The launch files, the demo and the tests all start from here."""

import os
import signal
import subprocess
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

NAMESPACE = "se3flow"
PERCEPTION = ("mask", "pose")
PLANNERS = ("view", "grasp")
PIPELINE = ("camera", *PERCEPTION, *PLANNERS, "arm")
SIMULATION_FILES = ("parameters.yaml", "simulation.yaml")
OBSTACLES, UNSEEN = "obstacles", "unseen"
LENS = "camera/frame"
COLOUR, DEPTH, CAMERA_INFO = "camera/color/image", "camera/depth/image", "camera/camera_info"
_ZED, _REALSENSE = "/zed/zed_node/", "/camera/camera/"
CAMERAS = {
    "": (COLOUR, DEPTH, CAMERA_INFO),
    "zed": (COLOUR, DEPTH, CAMERA_INFO),
    "zed-wrapper": tuple(
        _ZED + name
        for name in ("rgb/color/rect/image", "depth/depth_registered", "rgb/color/rect/camera_info")
    ),
    "zed-wrapper-5.0": tuple(
        _ZED + name
        for name in ("rgb/image_rect_color", "depth/depth_registered", "rgb/camera_info")
    ),
    "realsense": tuple(
        _REALSENSE + name
        for name in ("color/image_raw", "aligned_depth_to_color/image_raw", "color/camera_info")
    ),
}
"""Where each driver publishes colour, registered depth and the info. `zed` is our camera node."""


def node_environment(name: str, config: Path, nodes: Sequence[str]) -> dict[str, str]:
    """Variables for one of `nodes`, unless the user has set them. `config` is our folder."""
    # Mask and pose work at the same time; more threads than cores would slow both.
    share = len(os.sched_getaffinity(0)) // min(len(nodes), 3)
    wanted = {"OMP_NUM_THREADS": str(max(share, 1) if name in PERCEPTION else 1)}
    if name in ("camera", "mask"):
        wanted["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(config / "fastdds.xml")
    if name in PERCEPTION:
        # Each thread would otherwise keep a heap of its own.
        wanted["MALLOC_ARENA_MAX"] = "1"
        # glibc then keeps the memory of images and of SAM2. Mapping it anew takes 2 ms a megabyte.
        sizes = {"TRIM_THRESHOLD_": 1 << 30, "MMAP_THRESHOLD_": 1 << 25}
        wanted |= {f"MALLOC_{key}": str(size) for key, size in sizes.items()}
    return {key: value for key, value in wanted.items() if key not in os.environ}


def isolate() -> None:
    """Keep this process and its children on this machine and in a domain of their own.

    So neither the demo nor a test can command a real arm.
    """
    own = 40 + zlib.crc32(str(os.getpid()).encode()) % 60
    own += str(own) == os.environ.get("ROS_DOMAIN_ID")
    os.environ["ROS_DOMAIN_ID"] = str(own)
    _discover_locally()
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def keep_local(config: Path) -> None:
    """Let no other machine reach this process. `config` is our folder."""
    _discover_locally()
    for name in ("FASTRTPS", "FASTDDS"):
        os.environ[f"{name}_DEFAULT_PROFILES_FILE"] = str(config / "local.xml")


def _discover_locally() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)


@contextmanager
def running(
    nodes: Sequence[str],
    config: Path,
    files: Sequence[str],
    parameters: Mapping[str, Any],
    remappings: Mapping[str, str] = {},
) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """Each node in its own process, where there is no `ros2 launch`. `files` are in `config`."""
    arguments = ["--ros-args", "-r", f"__ns:=/{NAMESPACE}"]
    for old, new in remappings.items():
        arguments += ["-r", f"{old}:={new}"]
    for file in files:
        arguments += ["--params-file", str(config / file)]
    for name, value in parameters.items():
        arguments += [
            "-p",
            f"{name}:={yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]}",
        ]
    processes: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name in nodes:
            program = f"from se3flow_ros.nodes.{name} import main; raise SystemExit(main())"
            processes[name] = subprocess.Popen(
                [sys.executable, "-c", program, *arguments],
                env=os.environ | node_environment(name, config, nodes),
            )
        yield processes
    finally:
        for process in processes.values():
            process.send_signal(signal.SIGTERM)
        for process in processes.values():
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
