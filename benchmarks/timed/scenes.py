"""Demo mugs on a table, at any size of image. It needs only torch."""

import json

import numpy as np
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import invert, make_pose, orbit
from se3flow_ros.geometry.camera import pixel_grid, rays
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.prepared import DEMO_MUG, PreparedObject, find_object
from se3flow_ros.objects.render import render
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.noise import stereo_depth

MUG = PreparedObject.load(find_object(DEMO_MUG))
SIZES = {"640x480": (480, 640), "720p": (720, 1280), "2K": (1242, 2208)}


def estimator(args, folder=DEMO_MUG, **config):
    return Estimator(folder, Dinov2(choose_device(args.device)), EstimateConfig(**config))


def scene(shape, count=1, step=0, azimuth=0.0):
    """A frame, each mug's mask, and the camera's pose. Mugs turn and slide with `step`."""
    height, width = shape
    K = np.array([[0.6 * width, 0, width / 2], [0, 0.6 * width, height / 2], [0, 0, 1]])
    camera = orbit(np.array([0, 0, 0.04]), 0.35 if count == 1 else 0.7, azimuth, 0.8)
    lens, generator = torch.tensor(K).float(), torch.Generator().manual_seed(step)
    down = rays(pixel_grid(height, width, lens.device), lens) @ lens.new_tensor(camera[2, :3])
    depth = (-camera[2, 3] / down).view(shape).clamp(0.1, 3)
    colour, owners = torch.full((*shape, 3), 0.35), torch.full(shape, -1)
    for index in range(count):
        across, along = (index + 2) % 5 - 2, (index // 5 - 0.5) * (count > 5)
        turn = Rotation.from_euler("z", 1.2 + 0.1 * index + 0.03 * step).as_matrix()
        pose = make_pose(turn, [0.22 * along + 0.002 * step, 0.16 * across, 0])
        paint, own = render(MUG, MUG.centred((invert(camera) @ pose)[None]), lens, height, width)
        nearer = (own[0] > 0) & (own[0] < depth)
        depth[nearer], colour[nearer], owners[nearer] = own[0, nearer], paint[0, nearer], index
    depth = stereo_depth(depth[None], 0.004, width / 160, 0.02, generator)[0]
    frame = Frame((255 * colour).byte().numpy(), depth.numpy(), Intrinsics(K))
    return frame, [(owners == index).numpy() for index in range(count)], camera


def views(shape, count=8):
    """Frames with their masks, from all round one mug."""
    taken = (scene(shape, azimuth=2 * np.pi * index / count) for index in range(count))
    return [(frame, masks[0]) for frame, masks, _ in taken]


def save(folder, frames, mask):
    """As `se3flow track` reads them. Returns the options of `estimate` for the first."""
    for index, frame in enumerate(frames):
        for kind, image in (("rgb", frame.colour), ("depth", (1000 * frame.depth).astype("u2"))):
            (folder / kind).mkdir(exist_ok=True)
            Image.fromarray(image).save(folder / kind / f"{index}.png", compress_level=1)
    Image.fromarray(mask).save(folder / "mask.png")
    (folder / "camera.json").write_text(json.dumps({"cam_K": frame.intrinsics.K.tolist()}))
    files = {
        "rgb": "rgb/0.png",
        "depth": "depth/0.png",
        "camera": "camera.json",
        "mask": "mask.png",
    }
    return [part for name, file in files.items() for part in (f"--{name}", folder / file)]
