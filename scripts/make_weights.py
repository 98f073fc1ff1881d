"""Make the shipped assets again: `python scripts/make_weights.py mug|grasps`."""

import argparse
import shutil
import tempfile
from pathlib import Path

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.grasping.network import SHIPPED_WEIGHTS
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.storage import ASSETS
from se3flow_ros.training.grasp_flow import GraspTrainConfig, train_grasp_flow
from se3flow_ros.training.pose_flow import TrainConfig, train_flow

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("asset", choices=["mug", "grasps"])
parser.add_argument("--minutes", type=float, default=12.0)
args = parser.parse_args()
device = choose_device()

if args.asset == "grasps":
    print(train_grasp_flow(SHIPPED_WEIGHTS, device, GraspTrainConfig(minutes=args.minutes)))
else:
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), onboard([Mug().mesh()])
        model.save(folder)
        print(
            train_flow(folder, model.to(device), Dinov2(device), TrainConfig(minutes=args.minutes))
        )
        for file in folder.iterdir():
            shutil.copy(file, ASSETS / DEMO_MUG)
