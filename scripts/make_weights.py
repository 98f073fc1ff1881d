"""Make the shipped assets again: `python scripts/make_weights.py mug|category|grasps`."""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.grasping.network import SHIPPED_WEIGHTS
from se3flow_ros.networks import choose_device, keep_freed_memory
from se3flow_ros.objects.category import Category
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.mug_family import random_mug
from se3flow_ros.objects.onboard import OnboardConfig, onboard, prepare_surface
from se3flow_ros.objects.prepared import DEMO_MUG, MUG_CATEGORY
from se3flow_ros.storage import ASSETS
from se3flow_ros.training.grasp_flow import GraspTrainConfig, train_grasp_flow
from se3flow_ros.training.pose_flow import TrainConfig, train_flow

MUGS, COARSE = 160, OnboardConfig(points=8000, faces=1200, cells=48)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("asset", choices=["mug", "category", "grasps"])
parser.add_argument("--minutes", type=float, default=12.0)
args = parser.parse_args()
device = choose_device()
keep_freed_memory()

if args.asset == "grasps":
    print(train_grasp_flow(SHIPPED_WEIGHTS, device, GraspTrainConfig(minutes=args.minutes)))
else:
    if args.asset == "mug":
        subject = model = onboard([Mug().mesh()]).to(device)
    else:
        meshes = (random_mug(np.random.default_rng(number)) for number in range(MUGS))
        mugs = {str(n): prepare_surface([mesh], COARSE).to(device) for n, mesh in enumerate(meshes)}
        model = (subject := Category.of(mugs, up="z")).typical
    with tempfile.TemporaryDirectory() as name:
        model.save(folder := Path(name))
        print(train_flow(folder, subject, Dinov2(device), TrainConfig(minutes=args.minutes)))
        target = ASSETS / (MUG_CATEGORY if model.category else DEMO_MUG)
        target.mkdir(exist_ok=True)
        for file in folder.glob("*.safetensors"):
            shutil.copy(file, target)
