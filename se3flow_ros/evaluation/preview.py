"""A picture of a prepared object, to check its size, colours and symmetry at a glance."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from se3flow_ros.evaluation.plots import AXIS_COLOURS
from se3flow_ros.frames.poses import invert, orbit
from se3flow_ros.geometry.camera import framing, project
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.render import render

PREVIEW_FILE = "preview.png"
PIXELS = 240
VIEWS_DEG = ((30, 25), (150, 25), (270, 25), (90, -50))


def save_preview(path: Path, model: PreparedObject, caption: str) -> None:
    """Four sides as the estimator knows them, with the mesh file's axes."""
    distance = 3 * model.diameter
    cameras = [orbit(np.zeros(3), distance, *np.radians(view)) for view in VIEWS_DEG]
    poses = Poses.from_numpy(invert(np.array(cameras)), model.device)
    K = framing(poses.p[0, 2], 1.25 * model.diameter, PIXELS)
    images, _ = render(model, poses, K, PIXELS, PIXELS)
    tips = torch.cat([K.new_zeros(1, 3), 0.55 * model.diameter * torch.eye(3, device=K.device)])

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    figure.suptitle(caption, fontsize=11, parse_math=False)
    for axes, image, ends in zip(
        figure.subplots(1, len(images)),
        images,
        project(poses.apply(tips), K).cpu().numpy(),
        strict=True,
    ):
        axes.imshow(image.cpu().numpy(), interpolation="bilinear")
        for tip, colour in enumerate(AXIS_COLOURS, 1):
            axes.plot(*ends[[0, tip]].T, color=colour, linewidth=1)
            axes.text(*ends[tip], "xyz"[tip - 1], color=colour)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)
