"""Checks of this machine, each with its remedy. They need no torch or ROS, and move nothing."""

import importlib.metadata
import importlib.util
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from se3flow_ros.errors import Se3FlowError

ARM_MODULES = ("numpy", "scipy", "yaml", "safetensors", "mujoco", "frankik", "ompl")
PERCEPTION_MODULES = ("torch", "transformers", "numba", "roma", "open3d", "trimesh", "cv2")


@dataclass(frozen=True)
class Finding:
    """One check's result."""

    subject: str
    level: str
    """`ok`, `skipped`, `warning` or `fault`."""
    text: str
    """What was found, and unless all is well, what to do."""


def check_machine(zed: bool, address: str | None) -> Iterator[Finding]:
    """With `zed` a missing SDK is a fault. Only with an `address` is a robot contacted."""
    yield _interpreter()
    if importlib.util.find_spec("torch"):
        yield _cuda()
        yield from _weights()
    else:
        yield Finding("torch", "skipped", "Not installed, so only the arm node can run here.")
    yield _zed(zed)
    if address:
        yield _kernel()
        yield _robot(address)
    else:
        yield Finding("robot", "skipped", "Give --robot ADDRESS, while no arm node is connected.")


def _interpreter() -> Finding:
    perceives = bool(importlib.util.find_spec("torch"))
    wanted = ARM_MODULES + PERCEPTION_MODULES * perceives
    if missing := [name for name in wanted if not importlib.util.find_spec(name)]:
        remedy = "pip install ." if perceives else "pip install -r requirements-arm.txt"
        text = f"{sys.executable} lacks {', '.join(missing)}. In the checkout, run `{remedy}`."
        return Finding("interpreter", "fault", text)
    other = shutil.which("python3")
    ask = [other or "python3", "-c", "import sys; print(sys.prefix)"]
    if (
        not other
        or subprocess.run(ask, capture_output=True, text=True).stdout.strip() != sys.prefix
    ):
        return Finding(
            "interpreter",
            "warning",
            f"Launched nodes would run {other}, which is not this environment. "
            f"Run `source {sys.prefix}/bin/activate` first.",
        )
    return Finding("interpreter", "ok", f"Python {sys.version.split()[0]} in {sys.prefix}.")


def _cuda() -> Finding:
    import torch

    if torch.cuda.is_available():
        try:
            torch.ones(2, device="cuda").sum().item()
        except RuntimeError as error:
            text = (
                f"torch cannot run on this GPU ({error}). Install a build for it from pytorch.org."
            )
            return Finding("CUDA", "fault", text)
        return Finding(
            "CUDA", "ok", f"torch {torch.__version__} on {torch.cuda.get_device_name()}."
        )
    if Path("/proc/driver/nvidia").exists():
        return Finding(
            "CUDA",
            "warning",
            f"There is an NVIDIA driver, but torch {torch.__version__} finds no GPU. Install the "
            "build from pytorch.org for the CUDA version that nvidia-smi shows.",
        )
    return Finding("CUDA", "ok", "There is no GPU, so all runs on the CPU.")


def _weights() -> Iterator[Finding]:
    import torch

    from se3flow_ros.grasping.network import load_grasp_flow
    from se3flow_ros.networks import DINOV2, SAM2, cached_folder

    try:
        load_grasp_flow(torch.device("cpu"))
        yield Finding("weights", "ok", "The grasp flow loads.")
    except Se3FlowError as error:
        yield Finding("weights", "fault", f"{error} Install the package again.")
    for name, option in ((SAM2, "sam2.model"), (DINOV2, "pose.dinov2")):
        if cached_folder(name):
            yield Finding("weights", "ok", f"{name} is cached.")
        else:
            text = f"{name} is downloaded at its first use. Offline, set {option} to a folder."
            yield Finding("weights", "warning", text)


def _zed(needed: bool) -> Finding:
    from se3flow_ros.adapters.zed import load_sdk

    try:
        sdk = load_sdk()
    except Se3FlowError as error:
        return Finding("ZED SDK", "fault" if needed else "skipped", str(error))
    version, cameras = sdk.Camera.get_sdk_version(), sdk.Camera.get_device_list()
    if not cameras:
        text = f"Version {version} finds no camera. Plug it into a USB 3 port."
        return Finding("ZED SDK", "fault" if needed else "warning", text)
    serials = ", ".join(str(camera.serial_number) for camera in cameras)
    return Finding("ZED SDK", "ok", f"Version {version} finds {serials}.")


def _kernel() -> Finding:
    flag = Path("/sys/kernel/realtime")
    if not (flag.exists() and flag.read_text().strip() == "1"):
        return Finding("real time", "fault", "The arm node needs a PREEMPT_RT kernel. Boot one.")
    if resource.getrlimit(resource.RLIMIT_RTPRIO)[0] < 99:
        text = "Give this user `rtprio 99` in /etc/security/limits.conf, and log in again."
        return Finding("real time", "fault", text)
    return Finding("real time", "ok", "The kernel and the user's limits allow it.")


def _robot(address: str) -> Finding:
    from se3flow_ros.adapters.franka import FrankyArm
    from se3flow_ros.adapters.franka_link import FrankaConfig

    try:
        arm = FrankyArm(replace(FrankaConfig(), address=address, realtime=False))
    except Se3FlowError as error:
        return Finding("robot", "fault", str(error))
    trouble = arm.fault or arm.hindrance or arm.hand_trouble
    arm.disconnect()
    version = importlib.metadata.version("franky-control")
    text = f"{address} speaks the protocol of franky {version}. {trouble}".strip()
    return Finding("robot", "fault" if trouble else "ok", text)
