import importlib.util
from pathlib import Path

import pytest

from se3flow_ros.nodes import graph

BUILT = all(importlib.util.find_spec(name) for name in ("rclpy", "se3flow_ros.msg"))


class Unbuilt(pytest.Module):
    def collect(self):
        pytest.skip("needs rclpy and the built interfaces: run `make test`")


def pytest_pycollect_makemodule(module_path, parent):
    return None if BUILT else Unbuilt.from_parent(parent, path=module_path)


@pytest.fixture(scope="session")
def config():
    return Path(__file__).parents[2] / "config"


@pytest.fixture(scope="session", autouse=True)
def ros():
    import rclpy

    graph.isolate()
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()
