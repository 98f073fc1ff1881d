"""Median seconds for each stage, through the library. Run it on a quiet machine.

python benchmarks/timings.py
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.pipeline.local import LocalSenses, Skills
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.robot.panda import T_TCP_CAMERA
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import World


def clock(name, job, repeats=9):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {np.median(seconds):.3f} s", flush=True)


device, world = choose_device(), World(seed=0)
print(f"{device}, {torch.get_num_threads()} threads")
mesh = Mug().mesh().subdivide().subdivide().subdivide()
clock(f"onboard {len(mesh.faces)} faces", lambda: onboard([mesh]), 3)
camera, dino = SimCamera(world), Dinov2(device)
frame, mask = camera.grab(), camera.true_mask()
clock("SAM2, tracking", partial(MaskTracker(Sam2(device), Prompt((640, 360))).update, frame.colour))
for options in ({"sampler": "search"}, {"sampler": "flow"}, {"selection": "cluster"}):
    estimator = Estimator(DEMO_MUG, dino, EstimateConfig(**options))
    clock(f"estimate {options}", partial(estimator.estimate, frame, mask))

skills = Skills.of(Estimator(DEMO_MUG, dino))
senses = LocalSenses(camera, SimArm(world), T_TCP_CAMERA, lambda _: mask, skills)
belief = senses.look("mug")
for count in (50, 500):
    many = replace(belief, poses=belief.samples(count), weights=np.full(count, 1 / count))
    clock(f"next view, {count} hypotheses", partial(senses.rank_views, "mug", many))
    clock(f"grasps, {count} hypotheses", partial(senses.plan_grasps, "mug", many))
camera.close()
