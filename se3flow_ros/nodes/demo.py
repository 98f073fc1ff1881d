"""`make demo`: starts the six nodes and commands them over DDS. Exits 0 only on a real lift."""

import argparse
import sys
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from ament_index_python import get_package_share_path
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import CameraInfo, Image

from se3flow_ros import action, msg, srv
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.evaluation.story import SETTLED, Story
from se3flow_ros.nodes import graph, messages
from se3flow_ros.nodes.client import Client
from se3flow_ros.nodes.objects import topic
from se3flow_ros.nodes.simulation import SIM_STATE
from se3flow_ros.objects.prepared import DEMO_MUG, PreparedObject
from se3flow_ros.pipeline.local import Sighting
from se3flow_ros.pipeline.pick import PickConfig
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.messages import from_colour, from_mask, seconds
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import LiftJudge, World
from se3flow_ros.storage import ASSETS

NAME = "mug"
say = partial(print, flush=True)


class Demo(Client):
    """A client like any user's, but for watching the physics to judge the end."""

    def __init__(self, world: World) -> None:
        super().__init__("demo")
        self.world, self.judge = world, LiftJudge()
        self.story = Story(PreparedObject.load(ASSETS / DEMO_MUG), say)
        self._heard: dict[str, deque[Any]] = {}
        for kind, name, kept in (
            (Image, graph.COLOUR, 30),
            (CameraInfo, graph.CAMERA_INFO, 1),
            (Image, topic(NAME, "mask"), 10),
            (PoseArray, topic(NAME, "hypotheses"), 5),
            (msg.Belief, topic(NAME, "belief"), 1),
        ):
            self._heard[name] = deque(maxlen=kept)
            self.create_subscription(kind, name, partial(self._on_message, name), 2)
        self.create_subscription(msg.SimState, SIM_STATE, self._on_state, 50)

    def play(self) -> None:
        """Look until sure, then grasp."""
        belief = self._look()
        while belief.confidence < SETTLED and len(self.story.sightings) <= PickConfig.most_views:
            answer = self.call(srv.NextBestView, "next_best_view", belief=belief)
            if answer.outcome.code == Code.NO_VIEW_HELPS:
                break
            messages.raise_unless_ok(answer.outcome)
            self.story.ranked([messages.from_view(view) for view in answer.views])
            self._act(action.MoveToView, "move_to_view", view=answer.views[0].pose)
            belief = self._look()
        self.story.grasp = messages.from_grasp(self._act(action.Grasp, "grasp").grasp)

    def _act(self, kind: Any, name: str, **goal: Any) -> Any:
        result = self.run(kind, name, lambda phase: say(f"{name}: {phase}"), **goal)
        messages.raise_unless_ok(result.outcome)
        return result

    def _look(self) -> Any:
        since = self.get_clock().now().nanoseconds / 1e9

        def complete() -> list[Any] | None:
            """The newest belief with its PoseArray, mask and image, once all are here."""
            for belief in self._heard[topic(NAME, "belief")]:
                stamp = belief.header.stamp
                names = (topic(NAME, "hypotheses"), topic(NAME, "mask"), graph.COLOUR)
                parts = [
                    next((m for m in self._heard[n] if m.header.stamp == stamp), None)
                    for n in names
                ]
                if seconds(belief.header) > since and belief.settled and all(parts):
                    return [belief, *parts]
            return None

        belief, hypotheses, mask, colour = self.wait(complete, "a belief of the mug")
        info = self.wait(lambda: self._heard[graph.CAMERA_INFO], "the camera info")[0]
        rgb = from_colour(colour)
        frame = Frame(rgb, np.zeros(rgb.shape[:2], np.float32), Intrinsics(info.k.reshape(3, 3)))
        T_base_camera = kinematics.forward(self.world.data.qpos[:7]) @ panda.T_TCP_CAMERA
        self.story.saw(
            Sighting(frame, from_mask(mask), messages.from_belief(belief), T_base_camera)
        )
        x_axes = np.array([messages.from_pose(pose)[:3, 0] for pose in hypotheses.poses])
        yaws = np.sort(np.arctan2(x_axes[:, 1], x_axes[:, 0]))
        arc = 2 * np.pi - np.diff(yaws, append=yaws[0] + 2 * np.pi).max()
        say(f"  The PoseArray's {len(yaws)} yaws span {np.degrees(arc):.0f}°.")
        return belief

    def _on_message(self, name: str, message: Any) -> None:
        self._heard[name].append(message)

    def _on_state(self, state: Any) -> None:
        self.world.set_state(np.array(state.qpos))
        self.judge.watch(self.world, state.time)


def main() -> int:
    """Run the demo."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("demo.png"))
    args = parser.parse_args()
    graph.isolate()
    rclpy.init()
    config = get_package_share_path("se3flow_ros") / "config"
    say(f"Starting the nodes: {', '.join(graph.PIPELINE)}. The mug's handle is hidden.")
    with graph.running(
        graph.PIPELINE, config, graph.SIMULATION_FILES, {"sim.seed": args.seed}
    ) as processes:
        demo = Demo(World(args.seed))

        def check() -> None:
            if ended := [name for name, process in processes.items() if process.poll() is not None]:
                raise Se3FlowError(f"The {ended[0]} node ended; its message is above.")

        demo.check = check
        try:
            demo.play()
        except Se3FlowError as error:
            say(f"Stopped: {error}")
    demo.story.end(demo.judge)
    with closing(SimCamera(demo.world)) as camera:
        demo.story.save(args.picture, camera.picture("room"), demo.judge)
    return 0 if demo.judge.lifted else 1


if __name__ == "__main__":
    sys.exit(main())
