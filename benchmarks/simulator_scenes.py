"""First views of the simulated cell as a BOP folder: MuJoCo's renderer, and its ZED Mini.

python benchmarks/simulator_scenes.py DATA OUT --objects DIR --target N [--hidden-handle]

DIR holds the objects that benchmarks/poses.py prepares for the rendered scenes.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

import numpy as np
from grasps import CLUTTER
from PIL import Image
from shapes import gather_models
from tqdm import trange

from se3flow_ros.frames.poses import invert
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import kinematics
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.user_things import thing_of
from se3flow_ros.sim.world import World

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--objects", type=Path, required=True)
parser.add_argument("--target", type=int, required=True)
parser.add_argument("--hidden-handle", action="store_true", help="a mug, upright and alone")
parser.add_argument("--images", type=int, default=100)
args = parser.parse_args()
gather_models(args.data, args.out / "models")
things = {
    number: thing_of(PreparedObject.load(args.objects / f"obj_{number:06d}"))
    for number in (args.target, *CLUTTER)
}
folder, files = args.out / "test/000001", {"camera": {}, "gt": {}, "gt_info": {}}
for name in ("rgb", "depth", "mask_visib"):
    (folder / name).mkdir(parents=True, exist_ok=True)
for image in trange(args.images, mininterval=5):
    seed, target = 50_000 + image, things[args.target]
    clutter = [things[n] for n in np.random.default_rng(seed).choice(CLUTTER, 3, replace=False)]
    world = World(seed, target, handle=0.0) if args.hidden_handle else World(seed, target, clutter)
    with closing(SimCamera(world)) as camera:
        frame, mask = camera.grab(), camera.true_mask()
    depth = np.nan_to_num(frame.depth * 1e4, posinf=0).clip(0, 65535).astype(np.uint16)
    Image.fromarray(frame.colour).save(folder / f"rgb/{image:06d}.jpg", quality=95)
    Image.fromarray(depth).save(folder / f"depth/{image:06d}.png", compress_level=1)
    Image.fromarray(mask).save(folder / f"mask_visib/{image:06d}_000000.png")
    T = invert(kinematics.forward(world.data.qpos[:7]) @ world.T_tcp_camera) @ world.true_pose()
    pose = {"cam_R_m2c": T[:3, :3].ravel().tolist(), "cam_t_m2c": (1000 * T[:3, 3]).tolist()}
    files["camera"][image] = {"cam_K": frame.intrinsics.K.ravel().tolist(), "depth_scale": 0.1}
    files["gt"][image] = [{"obj_id": args.target, **pose}]
    files["gt_info"][image] = [{"hidden_handle": args.hidden_handle}]
for name, entries in files.items():
    (folder / f"scene_{name}.json").write_text(json.dumps(entries))
