"""Print config/parameters.yaml from the config dataclasses. Needs the built interfaces."""

import json
import textwrap
from dataclasses import fields

from se3flow_ros.adapters.franka_link import FrankaConfig
from se3flow_ros.adapters.zed import ZedConfig
from se3flow_ros.belief.fusion import FusionConfig
from se3flow_ros.grasping.planner import GraspConfig
from se3flow_ros.nodes import parameters
from se3flow_ros.nodes.arm import ArmConfig
from se3flow_ros.nodes.camera import CameraConfig
from se3flow_ros.nodes.mask import MaskConfig
from se3flow_ros.nodes.parameters import ComputeConfig, HandEyeConfig, meanings
from se3flow_ros.nodes.pose import PoseConfig
from se3flow_ros.nodes.simulation import SimConfig
from se3flow_ros.pipeline.cell import CellConfig
from se3flow_ros.pipeline.perceive import EstimateConfig
from se3flow_ros.pipeline.pick import PickConfig
from se3flow_ros.pipeline.track import TrackConfig
from se3flow_ros.sensing.sam2 import Sam2Config
from se3flow_ros.views.planner import ViewConfig

GROUPS = {
    "compute": ComputeConfig,
    "camera": CameraConfig,
    "zed": ZedConfig,
    "hand_eye": HandEyeConfig,
    "mask": MaskConfig,
    "sam2": Sam2Config,
    "pose": PoseConfig,
    "estimate": EstimateConfig,
    "track": TrackConfig,
    "fusion": FusionConfig,
    "cell": CellConfig,
    "view": ViewConfig,
    "grasp": GraspConfig,
    "arm": ArmConfig,
    "franka": FrankaConfig,
    "pick": PickConfig,
    "sim": SimConfig,
}

assert tuple(GROUPS) == parameters.GROUPS
print("# Every parameter with its default, from scripts/write_parameters.py. Copy what you change")
print('# into a file of your own and pass that as params:=FILE. [""] is an empty list.')
print("/**:\n  ros__parameters:")
for group, config in GROUPS.items():
    print(f"    {group}:")
    for field in fields(config):
        comment = textwrap.wrap(meanings(config)[field.name], 90)
        print(*(f"      # {line}" for line in comment), sep="\n")
        print(f"      {field.name}: {json.dumps([''] if field.default == () else field.default)}")
