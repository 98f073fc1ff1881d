"""From an image's stamp to its PoseArray, against the library; and the planners' services."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from se3flow_ros import msg, srv
from se3flow_ros.nodes import graph, images
from se3flow_ros.nodes.client import Client
from se3flow_ros.nodes.objects import topic
from se3flow_ros.nodes.shots import QUEUE_SECONDS
from se3flow_ros.sensing.messages import seconds
from timed import scenes, track
from timed.clock import note, peak_memory, row, timed

CONFIG = Path(__file__).parents[2] / "config"
CASES = (("640x480", 1, 30), ("720p", 1, 30), ("2K", 1, 15), ("720p", 10, 15))
"""With the camera's rate."""
STEPS, FRAMES = 20, 150


class Camera(Client):
    """Plays its frames to and fro, and gives each mug's mask until that is tracked."""

    def __init__(self, taken, rate):
        super().__init__("camera")
        header = Header(frame_id="lens")
        self.sent, self.delays, self.found = 0, [], set()
        self._frames = [
            {
                graph.CAMERA_INFO: images.to_camera_info(header, frame),
                graph.DEPTH: images.to_image(header, frame.depth, "32FC1"),
                graph.COLOUR: images.to_image(header, frame.colour, "rgb8"),
            }
            for frame, *_ in taken
        ]
        self._masks = {
            topic(f"mug{index}", "mask"): images.to_image(header, mask.view(np.uint8), "mono8")
            for index, mask in enumerate(taken[0][1])
        }
        self._outputs = {
            name: self.create_publisher(CameraInfo if name == graph.CAMERA_INFO else Image, name, 2)
            for name in (*self._frames[0], *self._masks)
        }
        for name in self._masks:
            listener = partial(self._listen, name)
            self.create_subscription(PoseArray, name[:-4] + "hypotheses", listener, 10)
        self.create_timer(1 / rate, self._publish)

    def _listen(self, name, poses):
        self.found.add(name)
        self.delays.append(time.time() - seconds(poses.header))

    def _publish(self):
        missing = {name: mask for name, mask in self._masks.items() if name not in self.found}
        self.sent += not missing
        frame = self._frames[abs((self.sent + STEPS - 1) % (2 * STEPS - 2) - STEPS + 1)]
        stamp = self.get_clock().now().to_msg()
        for name, message in (frame | missing).items():
            message.header.stamp = stamp
            self._outputs[name].publish(message)


def stream(args, estimator, size, count, rate):
    taken = [scenes.scene(scenes.SIZES[size], count, step) for step in range(STEPS)]
    tracker = track.started(estimator, *taken[0][:2])
    calls = [timed(partial(track.step, tracker, taken[i][0], i)) for i in range(1, STEPS)]
    objects = [f"mug{index}=demo_mug" for index in range(count)]
    parameters, start = {"pose.objects": objects, "compute.device": args.device}, time.time()
    with graph.running(["pose"], CONFIG, ["parameters.yaml"], parameters) as processes:
        camera = Camera(taken, rate)
        camera.wait(lambda: camera.found, "a pose")
        # The node's queues of images take new memory until they are full.
        first, settled = time.time() - start, (QUEUE_SECONDS + 1) * rate
        camera.wait(lambda: camera.sent > settled, "all poses")
        camera.delays.clear()
        camera.wait(lambda: camera.sent > settled + FRAMES, "the frames")
        name = f"Stamp to PoseArray, {size} at {rate} Hz, {count} moving"
        row(name, camera.delays, peak_memory(processes["pose"].pid))
        library = 1000 * np.median(calls)
        note(
            f"The library takes {library:.1f} ms, which allows {1.5 * library + 10:.1f}. "
            f"First pose {first:.1f} s after the start"
        )
        camera.destroy_node()


def services(args):
    parameters = {"compute.device": args.device, "sim.frame_rate": 1.0}
    with graph.running(graph.PIPELINE, CONFIG, graph.SIMULATION_FILES, parameters) as processes:
        client, heard, start = Client(), [], time.time()
        client.create_subscription(msg.Belief, topic("mug", "belief"), heard.append, 5)
        client.wait(lambda: heard and heard[-1].hypotheses and heard[-1].settled, "a belief")
        peak = sum(peak_memory(process.pid) for process in processes.values())
        row("Starting six nodes and finding the mug", [time.time() - start], peak)
        for kind, name, node in (
            (srv.NextBestView, "next_best_view", "view"),
            (srv.PlanGrasps, "plan_grasps", "grasp"),
        ):
            call = partial(client.call, kind, name)
            client.wait(lambda call=call: call().outcome.code == msg.Outcome.OK, name)
            row(f"`{name}`", [timed(call) for _ in range(9)], peak_memory(processes[node].pid))
        client.destroy_node()


def run(args):
    graph.isolate()
    profile = graph.node_environment("camera", CONFIG, ["camera"])
    os.environ |= {name: value for name, value in profile.items() if "PROFILES" in name}
    rclpy.init()
    estimator = scenes.estimator(args)
    estimator.warm_up()
    for case in CASES:
        stream(args, estimator, *case)
    services(args)
