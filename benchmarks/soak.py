"""The simulated graph for a long time, with one fault after another. Exits 1 if it ends unwell.

python benchmarks/soak.py [--minutes N]     (after `source install/local_setup.bash`)

This process is the clock, and stands between the camera node and the rest. After each fault the
mug must be tracked rightly and a dry run of `grasp` must succeed. Nodes are killed only in the
first third, so that the rest shows whether memory grows.
"""

import argparse
import os
import sys
import threading
import time
from collections import defaultdict, deque
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState

from se3flow_ros import action, msg, srv
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes import graph, messages
from se3flow_ros.nodes.client import Client
from se3flow_ros.sensing.messages import seconds
from se3flow_ros.sim.world import World

CONFIG = Path(__file__).parents[1] / "config"
SEED, FAULT_SECONDS = 7200, 12
KINDS = {graph.COLOUR: Image, graph.DEPTH: Image, graph.CAMERA_INFO: CameraInfo}


class Soak(Client):
    def __init__(self, stack):
        super().__init__("soak", timeout=120)
        self.stack, self.world, self.rng = stack, World(SEED), np.random.default_rng(0)
        self.processes, self.statuses, self.beliefs = {}, {}, deque(maxlen=1)
        self.offset, self.travel, self.wrong, self.heard = 0.0, 0.0, 0, 0
        self.pass_on = self.faithfully
        for topic, kind in KINDS.items():
            output = self.create_publisher(kind, topic, 2)
            self.create_subscription(kind, f"raw/{topic}", partial(self.on_raw, output), 2)
        self.create_subscription(msg.Belief, "objects/mug/belief", self.on_belief, 5)
        self.create_subscription(JointState, "joint_states", self.on_joints, 1)
        self.create_subscription(DiagnosticArray, "/diagnostics", self.on_status, 20)
        clock = self.create_publisher(Clock, "/clock", 1)
        threading.Thread(target=self.tick, args=[clock], daemon=True).start()
        for name in graph.PIPELINE:
            self.launch(name)

    def launch(self, name):
        remaps = {topic: f"raw/{topic}" for topic in KINDS} if name == "camera" else {}
        parameters = {"sim.seed": SEED, "sim.frame_rate": 2.0, "use_sim_time": True}
        running = graph.running([name], CONFIG, graph.SIMULATION_FILES, parameters, remaps)
        self.processes |= self.stack.enter_context(running)

    def now(self):
        return time.time() + self.offset

    def tick(self, output):
        while rclpy.ok():
            message, (whole, part) = Clock(), divmod(self.now(), 1)
            message.clock.sec, message.clock.nanosec = int(whole), int(part * 1e9)
            output.publish(message)
            time.sleep(0.04)

    def on_raw(self, output, message):
        self.pass_on(output, message)

    def on_belief(self, belief):
        self.beliefs.append(belief)
        if belief.state == msg.Belief.TRACKING:
            pose, truth = messages.from_pose(belief.modes[0].pose.pose), self.world.true_pose()
            self.heard += 1
            self.wrong += np.linalg.norm(pose[:3, 3] - truth[:3, 3]) > 0.02 or pose[2, 2] < 0.98

    def on_joints(self, state):
        self.travel = max(self.travel, np.abs(state.position - self.world.data.qpos[:9]).max())

    def on_status(self, report):
        self.statuses[report.status[0].name] = time.time(), report.status[0].message

    def linger(self, seconds):
        end = time.time() + seconds
        self.wait(lambda: time.time() > end, "time")

    def recovery(self):
        """Seconds until all is well, and until the mug alone is tracked again."""
        start, since = time.time(), self.now()
        self.wait(
            lambda: any(b.hypotheses and 0 < seconds(b.header) - since < 130 for b in self.beliefs),
            "a new belief",
        )
        tracked = time.time() - start
        self.wait(lambda: self.statuses.get("/se3flow/arm", [0])[0] > start + 2, "the arm node")
        self.wait(lambda: not self.run(action.Grasp, "grasp", dry_run=True).outcome.code, "a plan")
        self.wait(self.healthy, "all nodes to be well")
        return time.time() - start, tracked

    def healthy(self):
        well = [text == "OK" and time.time() - at < 3 for at, text in self.statuses.values()]
        return sum(well) == len(graph.PIPELINE)

    def faithfully(self, output, message):
        output.publish(message)

    def dropped(self, output, message):
        if self.rng.random() < 0.5:
            output.publish(message)

    def late(self, output, message):
        threading.Timer(self.rng.uniform(0, 2), output.publish, [message]).start()

    def corrupt(self, output, message):
        kind = self.rng.integers(5)
        if isinstance(message, CameraInfo):
            message.k = message.k * [1, np.nan, 0, 1, 1][kind]
        elif kind == 0:
            message.data = message.data[:1000]
        elif kind == 1:
            message.encoding = "yuv422"
        elif kind == 2:
            message.height //= 2
        elif kind == 3:
            memoryview(message.data)[:] = self.rng.bytes(len(message.data))
        output.publish(message)

    def spoil(self, how):
        self.pass_on = how
        self.linger(FAULT_SECONDS)
        self.pass_on = self.faithfully

    def jump(self, seconds):
        self.offset += seconds

    def kill(self, name):
        self.processes[name].kill()
        self.linger(2)
        self.launch(name)

    def slow_subscriber(self):
        """Reliable, and it never takes a message."""
        node = rclpy.create_node("slow", namespace=graph.NAMESPACE)
        topics = {**KINDS, "objects/mug/belief": msg.Belief, "objects/mug/mask": Image}
        for topic, kind in topics.items():
            node.create_subscription(kind, topic, print, 1)
        self.linger(FAULT_SECONDS)
        node.destroy_node()

    def burst(self):
        calls = [(srv.PlanGrasps, "plan_grasps", {}), (srv.NextBestView, "next_best_view", {})]
        calls += [(srv.Prompt, "prompt", {"coordinates": [640.0, 360.0]})]
        calls += [(srv.AddObject, "add_object", {"name": "cup", "folder": "missing"})]
        for kind, name, request in calls:
            self.call(kind, name, **request)
            for _ in range(50):
                self._remotes[name].call_async(kind.Request(**request))
        self.linger(FAULT_SECONDS)

    def memory(self):
        rss = {name: psutil.Process(p.pid).memory_info().rss for name, p in self.processes.items()}
        return {name: size >> 20 for name, size in rss.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    length = 60 * parser.parse_args().minutes
    graph.isolate()
    os.environ |= graph.node_environment("camera", CONFIG, graph.PIPELINE)
    rclpy.init()
    with ExitStack() as stack:
        soak, times, memory = Soak(stack), defaultdict(list), []
        faults = {
            how.__name__: partial(soak.spoil, how)
            for how in (soak.dropped, soak.late, soak.corrupt)
        }
        faults |= {"time back": partial(soak.jump, -300), "time on": partial(soak.jump, 200)}
        faults |= {"slow subscriber": soak.slow_subscriber, "burst": soak.burst}
        kills = {f"kill {name}": partial(soak.kill, name) for name in graph.PIPELINE}
        soak.recovery()
        start = time.time()
        for name, fault in cycle([*kills.items(), *faults.items()]):
            if (elapsed := time.time() - start) > length:
                break
            if name in kills and elapsed > length / 3:
                continue
            fault()
            try:
                times[name].append(soak.recovery())
            except Se3FlowError as error:
                sys.exit(f"After `{name}`: {error} {soak.statuses}")
            print(f"{elapsed:5.0f} s {name}: well after {times[name][-1][0]:.1f} s", soak.memory())
            memory += [soak.memory()] * (elapsed > length / 2)
    for name, rows in times.items():
        well, tracked = np.max(rows, 0)
        print(
            f"{name}: {len(rows)} times; tracked in {tracked:.1f} s, well in {well:.1f} s at most"
        )
    for name in graph.PIPELINE:
        early, late = (np.median([row[name] for row in part]) for part in np.array_split(memory, 2))
        print(f"{name}: {early:.0f} MB in the third quarter, {late:.0f} MB in the last")
    print(f"{soak.wrong} of {soak.heard} poses wrong; the arm moved {soak.travel:.5f} rad")
    sys.exit(bool(soak.wrong or soak.travel > 0.002))


if __name__ == "__main__":
    main()
