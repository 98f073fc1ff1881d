"""SAM2 on a stream, as we run it and with its stock settings."""

import json
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from se3flow_ros.adapters.folder import ImageFolder
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.networks import SAM2, choose_device, load_pretrained
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.render import render
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2, Sam2Config
from timed import scenes
from timed.clock import clock, note, ratio

EVERY = 16


class Stock(MaskTracker):
    """The whole frame at 1,024 pixels, in float32, with the model's own memory and choice."""

    def __init__(self, device, prompt):
        from transformers import Sam2VideoModel

        sam2 = Sam2(device, Sam2Config(size=1024))
        sam2.model = load_pretrained(Sam2VideoModel, SAM2, device)
        super().__init__(sam2, prompt)

    def update(self, colour):
        height, width = colour.shape[:2]
        corners = None if self._index else self._prompt.corners(height, width)
        with patch("se3flow_ros.sensing.sam2.low_precision", lambda _: nullcontext()):
            mask = self._run(colour, (0, 0, width, height), corners)
        self._index += 1
        return mask


def real(data):
    """Frames of the video, with the pixels at which the reference pose shows the bottle."""
    from se3flow_ros.objects.onboard import onboard

    model = onboard(read_mesh(data / "ycbv/models/obj_000005.ply", "mm"))
    entries = json.loads((data / "mustard_video/reference_poses.json").read_text()).values()
    for shot, entry in list(zip(ImageFolder(data / "mustard_video"), entries, strict=True))[
        ::EVERY
    ]:
        frame = shot.frame
        pose = make_pose(np.reshape(entry["cam_R_m2c"], (3, 3)), np.divide(entry["cam_t_m2c"], 1e3))
        K = torch.tensor(frame.intrinsics.K).float()
        depth = render(model, model.centred(pose[None]), K, *frame.depth.shape)[1][0].numpy()
        yield frame, (depth > 0) & ~((frame.depth > 0) & (frame.depth < depth - 0.015))


def follow(name, tracker, views):
    masks = [tracker.update(views[0][0].colour)]
    jobs = (partial(lambda c: masks.append(tracker.update(c)), one.colour) for one, _ in views[1:])
    median = clock(name, jobs, warm=False)
    pairs = zip(masks, (truth for _, truth in views), strict=True)
    note(f"Mean IoU {np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs]):.3f}")
    return median


def run(args):
    device = choose_device(args.device)
    sam2 = Sam2(device)
    for size in ("2K", "640x480"):
        taken = [scenes.scene(scenes.SIZES[size], step=step) for step in range(8)]
        views, name = [(frame, masks[0]) for frame, masks, _ in taken], size
        if args.data and size == "640x480":
            views, name = list(real(args.data)), "the real video"
        prompt = Prompt.around(views[0][1])
        ours = follow(f"SAM2, {name}", MaskTracker(sam2, prompt), views)
    ratio("SAM2", follow(f"Stock SAM2, {name}", Stock(device, prompt), views), ours)
