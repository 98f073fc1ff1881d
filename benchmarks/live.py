"""Rates, delay and memory through ROS, with the mask and pose nodes running and no prompt.

python benchmarks/live.py SEQUENCES SCENE --objects DIR... [--frames N] [--follow]

A camera in this process plays one rendered sequence to and fro at 30 Hz. `--follow` prompts the
first object and keeps SAM2 masking it.
"""

import argparse
import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
import rclpy
from ament_index_python import get_package_share_path
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from se3flow_ros import msg
from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.nodes import graph, images, messages
from se3flow_ros.nodes.client import Client
from se3flow_ros.nodes.objects import topic
from se3flow_ros.sensing.messages import seconds

RATE = 30


class Camera(Client):
    def __init__(self, sequence, names):
        super().__init__("benchmark", timeout=3600)
        self.sent, self.shown, self.heard = 0, {}, defaultdict(list)
        frames, header = [image.frame() for image in sequence], Header(frame_id="lens")
        self._messages = [
            (
                images.to_camera_info(header, frame),
                images.to_image(header, (frame.depth * 1000).round().astype(np.uint16), "16UC1"),
                images.to_image(header, frame.colour, "rgb8"),
            )
            for frame in frames
        ]
        kinds = {graph.CAMERA_INFO: CameraInfo, graph.DEPTH: Image, graph.COLOUR: Image}
        self._outputs = [self.create_publisher(kind, name, 10) for name, kind in kinds.items()]
        for name in names:
            self.create_subscription(
                PoseWithCovarianceStamped, topic(name, "pose"), self._listener(name), 10
            )
            self.create_subscription(
                msg.Belief, topic(name, "belief"), lambda _: None, 10, raw=True
            )
        self.create_timer(1 / RATE, self._publish)

    def _listener(self, name):
        def listen(pose):
            stamp = seconds(pose.header)
            self.heard[name].append((stamp, time.time() - stamp, pose.pose.pose))

        return listen

    def _publish(self):
        last = len(self._messages) - 1
        index, stamp = abs((self.sent + last) % (2 * last) - last), self.get_clock().now().to_msg()
        for output, message in zip(self._outputs, self._messages[index], strict=True):
            message.header.stamp = stamp
            output.publish(message)
        self.sent, self.shown[seconds(message.header)] = self.sent + 1, index


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("scene", type=int)
    parser.add_argument("--objects", type=Path, nargs="+", required=True, help="its own first")
    parser.add_argument("--frames", type=int, default=5000)
    parser.add_argument("--follow", action="store_true")
    parser.add_argument("--stock-dds", action="store_true", help="the camera lacks our profile")
    args = parser.parse_args()
    dataset = Dataset(args.sequences)
    sequence = [image for image in dataset.images() if image.scene == args.scene]
    names = [f"object{place}" for place in range(len(args.objects))]
    parameters = {"pose.objects": [f"{n}={f}" for n, f in zip(names, args.objects, strict=True)]}
    if args.follow:
        rows, columns = np.nonzero(sequence[0].mask(sequence[0].instances[0]))
        prompt = f"{names[0]}={np.median(columns)},{np.median(rows)}"
        parameters |= {"mask.follow": True, "mask.prompts": [prompt]}
    config = get_package_share_path("se3flow_ros") / "config"
    graph.isolate()
    with graph.running(graph.PERCEPTION, config, ["parameters.yaml"], parameters) as processes:
        nodes = {name: psutil.Process(process.pid) for name, process in processes.items()}
        if not args.stock_dds:
            os.environ |= graph.node_environment("camera", config, graph.PERCEPTION)
        rclpy.init()
        camera, start = Camera(sequence, names), time.time()
        camera.wait(
            lambda: all(camera.heard[name] for name in names) or time.time() > start + 90, ""
        )
        print(f"{sum(map(bool, camera.heard.values()))} found after {time.time() - start:.1f} s")
        first, start, marks = camera.sent, time.time(), []
        for count in (min(500, args.frames // 2), args.frames):
            camera.wait(lambda count=count: camera.sent >= first + count, "frames")
            marks.append(
                {n: (p.memory_info().rss / 2**20, sum(p.cpu_times()[:2])) for n, p in nodes.items()}
            )
            marks[-1]["time"] = time.time()
        elapsed = time.time() - start
    print(f"The camera sent {args.frames} frames at {args.frames / elapsed:.1f} Hz.")
    for name in names:
        heard = [entry for entry in camera.heard[name] if entry[0] > start]
        delays = np.percentile([entry[1] * 1000 for entry in heard] or [np.nan], [50, 95, 100])
        print(f"{name}: {len(heard) / elapsed:.1f} Hz; delay p50, p95, most: {delays.round()} ms")
    truths = [image.instances[0].truth for image in sequence]
    shape = Shape(
        np.zeros((1, 3)), np.zeros(3), 1, dataset.symmetry(sequence[0].instances[0].number)
    )
    right = [
        shape.is_right(messages.from_pose(pose)[None], truths[camera.shown[stamp]])[0]
        for stamp, _, pose in camera.heard[names[0]]
    ]
    print(f"{names[0]}: {np.sum(right)} of {len(right)} poses within 10° 5 cm")
    for name in nodes:
        (early, used), (late, total) = (mark[name] for mark in marks)
        cores = (total - used) / (marks[1]["time"] - marks[0]["time"])
        print(f"{name}: {early:.0f} to {late:.0f} MB ({late / early - 1:+.1%}), {cores:.2f} cores")


if __name__ == "__main__":
    main()
