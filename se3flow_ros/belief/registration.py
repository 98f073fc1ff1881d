"""The few pixels by which a camera's colour image is off against its depth.

Left in, they would turn a can by several degrees to make its label fit.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.belief.evidence import Evidence
from se3flow_ros.geometry.camera import pixel_grid
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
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
    outward = _gradients(depth.isfinite().float())[:, 0]
    in_view = seen.pixels[1:-1, 1:-1, 1] < 1 + seen.edge / 2
    rows, columns = (outward.any(0) & in_view).nonzero().T
    edges = _gradients(images.colour[0].permute(2, 0, 1))

    reach = 1 + int(LARGEST_SHIFT / stride)
    shifts = pixel_grid(2 * reach + 1, 2 * reach + 1, model.device) - reach
    u = (columns + shifts[:, :1].long()).clamp(0, width - 1)
    v = (rows + shifts[:, 1:].long()).clamp(0, height - 1)
    across = (edges[..., v, u] * outward[:, None, None, rows, columns]).sum(0)
    # The root keeps a short, strong edge, such as a label's, from outvoting the outline.
    contrast = across.square().sum(0).pow(0.25).sum(1) + 1e-6
    prior = (shifts * stride / USUAL_SHIFT).square().sum(1) / 2
    return torch.softmax(SHARPNESS * len(rows) * contrast.log2() - prior, 0) @ shifts


def _gradients(layers: Tensor) -> Tensor:
    """(2, C, H, W) Sobel gradients along u and v of (C, H, W)."""
    kernel = layers.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8
    padded = F.pad(layers[:, None], (1, 1, 1, 1), mode="replicate")
    return F.conv2d(padded, torch.stack([kernel, kernel.T])[:, None]).transpose(0, 1)
