"""The arm node. It alone moves the robot, one goal at a time. Imports no torch."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rclpy
from ament_index_python import get_package_share_path
from visualization_msgs.msg import MarkerArray

from se3flow_ros import action
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import graph, markers, messages
from se3flow_ros.nodes.base import BaseNode, spin, start_ros
from se3flow_ros.nodes.goals import Driver, Gate
from se3flow_ros.nodes.scene import Scene
from se3flow_ros.nodes.senses import RemoteSenses
from se3flow_ros.pipeline.pick import PickConfig, Picker
from se3flow_ros.robot.limits import MODELS
from se3flow_ros.robot.panda import BASE_FRAME

PAUSE = 0.02


@dataclass(frozen=True)
class ArmConfig:
    """The arm node."""

    driver: str = "sim"
    """`sim`, or `franky` for a real robot."""
    enabled: bool = False
    """Whether goals are taken before `arm/enable` is called. Only a simulated arm may."""
    remote: bool = False
    """Whether a real arm can be reached from other machines. Anybody in its ROS domain can then
    enable and move it."""
    timeout: float = 30.0
    """Seconds that a goal waits for a belief to settle, or for a planner."""
    stale: float = 5.0
    """Seconds without any new belief after which a goal is refused."""

    def __post_init__(self) -> None:
        if self.driver not in ("sim", "franky"):
            raise Se3FlowError(f"The arm's driver '{self.driver}' is neither sim nor franky.")
        if self.enabled and self.driver != "sim":
            raise Se3FlowError("A real arm cannot start enabled. Call arm/enable once it runs.")


class ArmNode(BaseNode):
    """The goals' meanings. `Gate` decides whether they run."""

    def __init__(self) -> None:
        super().__init__("arm")
        config, self._scene = self.config("arm", ArmConfig), Scene(self)
        pick, cell = self.config("pick", PickConfig), self._scene.cell_config
        self._driver: Driver
        if config.driver == "sim":
            from se3flow_ros.nodes.simulation import SimulatedPanda

            self._driver = SimulatedPanda(self)
        else:
            from se3flow_ros.nodes.hardware import RealPanda

            self._driver = RealPanda(self, MODELS[cell.robot])
        self.facts["driver"] = config.driver
        arm, drawings = self._driver.arm, self.output(MarkerArray, markers.MARKERS)
        self._senses = senses = RemoteSenses(
            self,
            self._scene,
            lambda: arm.wait(PAUSE, self._picker.stop),
            config.timeout,
            config.stale,
        )
        pick = replace(pick, speed=min(pick.speed, self._driver.top_speed))
        self._picker: Picker = Picker(arm, senses, cell, pick)
        self._picker.report = self._report
        self._picker.show = lambda route: drawings.publish(
            markers.of_route(self._scene.header(), route)
        )
        self._gate = Gate(self, self._driver, self._picker.stop, config.enabled)
        senses.absent = self._gate.watchdog.absent
        self._offer(action.MoveToView, "move_to_view", self._move_to_view, "pose", "view")
        self._offer(action.Grasp, "grasp", self._grasp, "pose", "view", "grasp")
        self._offer(action.MoveHand, "move_hand", self._move_hand)
        self._offer(action.Release, "release", lambda goal, result: self._picker.release())
        self._offer(action.Home, "home", lambda goal, result: self._picker.home())

    def interrupt(self) -> None:
        """Stop the arm too."""
        super().interrupt()
        self._picker.stop.set()

    def work(self) -> None:
        """See `Gate`."""
        self.wake.set()
        self._gate.work()

    def close(self) -> None:
        """Let go of the robot."""
        self._gate.heartbeat.end()
        self._driver.close()

    def _offer(self, kind: Any, name: str, task: Callable[[Any, Any], None], *needs: str) -> None:
        def run(goal: Any, result: Any) -> None:
            self._picker.dry_run = getattr(goal, "dry_run", False)
            task(goal, result)

        self._gate.offer(kind, name, run, needs)

    def _report(self, phase: str) -> None:
        if job := self._gate.job:
            job.handle.publish_feedback(job.kind.Feedback(phase=phase))

    def _in_base(self, pose: Any) -> np.ndarray:
        T_base_frame = self._scene.transforms.lookup(BASE_FRAME, pose.header.frame_id)
        return np.asarray(T_base_frame @ messages.from_pose(pose.pose))

    def _move_hand(self, goal: Any, _: Any) -> None:
        if not goal.pose.header.frame_id:
            raise Se3FlowError(f"The pose needs a frame_id, such as {BASE_FRAME}.")
        self._picker.move_hand(self._in_base(goal.pose), goal.straight)

    def _move_to_view(self, goal: Any, _: Any) -> None:
        if goal.view.header.frame_id:
            self._picker.move_to_view(self._in_base(goal.view))
        elif goal.view.pose != type(goal.view.pose)():
            raise Se3FlowError(f"The view needs a frame_id, such as {BASE_FRAME}.")
        else:
            self._picker.move_to_best_view(self._senses.resolve(goal.object))

    def _grasp(self, goal: Any, result: Any) -> None:
        name = self._senses.resolve(goal.object)
        grasp, result.views = self._picker.grasp(name, goal.look_first, force=goal.force)
        if grasp is not None:
            result.grasp = messages.to_grasp(self._scene.header(), grasp)


def main() -> int:
    """Run the node."""
    return spin(ArmNode, _keep_hardware_local)


def _keep_hardware_local() -> None:
    """Discovery cannot change once ROS has started, so a child reads the parameters."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        config = child.submit(_read_config).result()
    if config.driver == "sim" or config.remote:
        return
    if "fastrtps" not in (middleware := rclpy.get_rmw_implementation_identifier()):
        raise Se3FlowError(
            f"Other machines can be kept out only with Fast DDS, and this is {middleware}. Use "
            "rmw_fastrtps_cpp, or guard the network yourself and launch with remote:=true."
        )
    graph.keep_local(get_package_share_path("se3flow_ros") / "config")


def _read_config() -> ArmConfig:
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_STATIC_PEERS="")
    start_ros(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    reader = BaseNode("arm")
    try:
        return reader.config("arm", ArmConfig)
    finally:
        reader.destroy_node()
        rclpy.shutdown()
