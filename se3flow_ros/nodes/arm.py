"""The arm node. It alone moves the robot, one goal at a time. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from se3flow_ros import action
from se3flow_ros.errors import Code
from se3flow_ros.msg import Outcome
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.base import BaseNode, spin
from se3flow_ros.nodes.scene import Scene
from se3flow_ros.nodes.senses import RemoteSenses
from se3flow_ros.nodes.simulation import SimulatedPanda
from se3flow_ros.pipeline.pick import PickConfig, Picker
from se3flow_ros.robot.panda import BASE_FRAME
from se3flow_ros.sim.arm import TICK


@dataclass(frozen=True)
class ArmConfig:
    """The arm node."""

    enabled: bool = False
    """Whether goals are taken before `arm/enable` is called."""
    timeout: float = 30.0
    """Seconds that a goal waits for a belief or for a planner."""


@dataclass(frozen=True)
class Job:
    """A goal on its way to the worker thread."""

    handle: Any
    run: Callable[[], None]
    feedback: Any
    outcome: Any
    """A future."""


class ArmNode(BaseNode):
    """A refused goal is accepted and aborted, so that its result can say why."""

    def __init__(self) -> None:
        super().__init__("arm")
        config = self.config("arm", ArmConfig)
        self._enabled, self._scene = config.enabled, Scene(self)
        self._arm = SimulatedPanda(self).arm
        senses = RemoteSenses(
            self, self._scene, lambda: self._arm.wait(TICK, self._picker.stop), config.timeout
        )
        self._picker: Picker = Picker(
            self._arm, senses, self._scene.cell_config, self.config("pick", PickConfig)
        )
        self._job: Job | None = None
        self._offer(action.MoveToView, "move_to_view", self._move_to_view)
        self._offer(action.Grasp, "grasp", self._grasp)
        self._offer(action.Release, "release", lambda goal, result: self._picker.release())
        self._offer(action.Home, "home", lambda goal, result: self._picker.home())
        self.create_service(SetBool, "arm/enable", self._on_enable)
        self.create_service(Trigger, "arm/recover", self._on_recover)

    def interrupt(self) -> None:
        """Stop the arm too."""
        super().interrupt()
        self._picker.stop.set()

    def work(self) -> None:
        """Do the goal if there is one, and otherwise hold still."""
        self.wake.set()
        self.problem("arm", "It ran into something; call arm/recover." if self._arm.faulted else "")
        if (job := self._job) is None:
            self._arm.tick()
            return
        self._picker.report = lambda phase: job.handle.publish_feedback(job.feedback(phase=phase))
        outcome = self.outcome_of(job.run)
        self._job = None
        job.outcome.set_result(outcome)

    def _move_to_view(self, goal: Any, _: Any) -> None:
        if frame := goal.view.header.frame_id:
            T_base_frame = self._scene.transforms.lookup(BASE_FRAME, frame)
            self._picker.move_to_view(T_base_frame @ messages.from_pose(goal.view.pose))
        else:
            self._picker.move_to_best_view(self._scene.objects.resolve(goal.object))

    def _grasp(self, goal: Any, result: Any) -> None:
        name = self._scene.objects.resolve(goal.object)
        grasp, result.views = self._picker.grasp(name, goal.look_first)
        result.grasp = messages.to_grasp(self._scene.header(), grasp)

    def _offer(self, kind: Any, name: str, task: Callable[[Any, Any], None]) -> None:
        async def execute(handle: Any) -> Any:
            result = kind.Result()
            if handle.is_cancel_requested:
                result.outcome = Outcome(code=int(Code.CANCELLED), message="Stopped on request.")
            elif not self._enabled:
                result.outcome = Outcome(code=int(Code.DISABLED), message="Call arm/enable first.")
            elif self._job is not None:
                result.outcome = Outcome(code=int(Code.BUSY), message="Another goal is running.")
            else:
                self._picker.stop.clear()
                outcome = Future(executor=self.executor)
                self._job = Job(
                    handle, partial(task, handle.request, result), kind.Feedback, outcome
                )
                result.outcome = await outcome
            if result.outcome.code == Code.OK:
                handle.succeed()
            elif handle.is_cancel_requested:
                handle.canceled()
            else:
                handle.abort()
            return result

        ActionServer(self, kind, name, execute, cancel_callback=self._on_cancel)

    def _on_cancel(self, handle: Any) -> Any:
        if (job := self._job) is not None and job.handle is handle:
            self._picker.stop.set()
        return CancelResponse.ACCEPT

    def _on_enable(self, request: Any, response: Any) -> Any:
        self._enabled = request.data
        if not request.data:
            self._picker.stop.set()
        response.success, response.message = True, "Enabled." if request.data else "Disabled."
        return response

    def _on_recover(self, _: Any, response: Any) -> Any:
        response.success = self._job is None
        response.message = "Recovered." if response.success else "A goal is running."
        if response.success:
            self._arm.recover()
        return response


def main() -> int:
    """Run the node."""
    return spin(ArmNode)
