"""The arm node on one machine and its clients on another: two network namespaces and a cable."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from franka_server import serving

ADDRESSES = ("10.213.0.1", "10.213.0.2")
ARM = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name in ("torch", "numba", "roma", "open3d", "transformers", "trimesh", "cv2"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
from se3flow_ros.nodes.arm import main
sys.exit(main())
"""
CLIENT = """
import sys, rclpy
from std_srvs.srv import SetBool
from se3flow_ros import action
from se3flow_ros.nodes.client import Client
rclpy.init()
client = Client(timeout=float(sys.argv[1]))
client.call(SetBool, "arm/enable", data=True)
print(client.run(action.Release, "release").outcome.code)
"""


@pytest.fixture(scope="module")
def machines():
    """For each, the prefix that runs a command on it."""
    names = [f"se3flow{os.getpid()}{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("needs iproute2 and the right to make network namespaces")

    def ip(line):
        subprocess.run(["ip", *line.split()], check=True)

    with ExitStack() as stack:
        stack.callback(ip, f"netns delete {names[0]}")
        ip(f"netns add {names[1]}")
        stack.callback(ip, f"netns delete {names[1]}")
        ip(f"link add lan netns {names[0]} type veth peer lan netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            for line in (f"addr add {address}/24 dev lan", "link set lan up", "link set lo up"):
                ip(f"-n {name} {line}")
        peers = [f"ROS_STATIC_PEERS={address}" for address in reversed(ADDRESSES)]
        yield [
            ["ip", "netns", "exec", name, "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", peer]
            for name, peer in zip(names, peers, strict=True)
        ]


@pytest.mark.parametrize("remote", [False, True])
def test_another_machine_reaches_the_arm_only_when_that_is_turned_on(machines, remote):
    def command(machine, seconds):
        line = [*machine, sys.executable, "-c", CLIENT, str(seconds)]
        return subprocess.run(line, capture_output=True, text=True)

    with serving(prefix=machines[0]) as server:
        options = [
            "--ros-args",
            "-r",
            "__ns:=/se3flow",
            "-p",
            f"franka.address:='{server.address}'",
        ]
        for parameter in ("arm.driver:=franky", "franka.realtime:=false", f"arm.remote:={remote}"):
            options += ["-p", parameter]
        with subprocess.Popen([*machines[0], sys.executable, "-c", ARM, *options]) as arm:
            try:
                if remote:
                    assert command(machines[1], 60).stdout == "0\n"
                else:
                    assert command(machines[0], 60).stdout == "0\n"
                    assert "Gave up waiting for arm/enable" in command(machines[1], 4).stderr
            finally:
                arm.terminate()
