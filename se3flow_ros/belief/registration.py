"""The few pixels by which a camera's colour image is off against its depth.

Left in, they would turn a can by several degrees to make its label fit.
"""

import torch
from torch import Tensor

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.geometry.camera import pixel_grid
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.kernels.registration import contrasts
from se3flow_ros.objects.prepared import PreparedObject

LARGEST_SHIFT = 8.0
USUAL_SHIFT = 4.0
"""In pixels of the camera's image."""
SHARPNESS = 0.06
"""Nats for doubling the contrast, for each pixel along the outline."""


def colour_shift(model: PreparedObject, pose: Poses, seen: Evidence) -> Tensor:
    """(2,) window pixels from the outline of a well-fitting pose (1,) to the colour's edges."""
    images, stride = seen.observation.images, seen.observation.stride
    height, width = images.mask.shape[1:]
    depth = render_depth(pose.apply(model.vertices), model.faces, seen.K, height, width)
    shape, reach = depth[0, ..., None].isfinite().float(), 1 + int(LARGEST_SHIFT / stride)
    in_view = seen.pixels[1:-1, 1:-1, 1] < 1 + seen.edge / 2
    contrast, length = contrasts(shape, in_view, images.colour[0], reach)
    shifts = pixel_grid(2 * reach + 1, 2 * reach + 1, model.device) - reach
    prior = (shifts * stride / USUAL_SHIFT).square().sum(1) / 2
    return (
        torch.softmax(SHARPNESS * length * (contrast.flatten() + 1e-6).log2() - prior, 0) @ shifts
    )
