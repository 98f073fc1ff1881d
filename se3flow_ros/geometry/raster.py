"""Depth images of a triangle mesh in plain torch, so training and planning need no OpenGL."""

import torch
from torch import Tensor

from se3flow_ros.geometry.camera import project


def render_depth(vertices: Tensor, faces: Tensor, K: Tensor, height: int, width: int) -> Tensor:
    """(B, height, width) depths, infinite where nothing is seen.

    `vertices` (B, V, 3) are in the optical frame and `faces` is (F, 3). Winding does not matter.
    Triangles that reach behind the camera are left out.
    """
    images = len(vertices)
    u, v = project(vertices, K).unbind(-1)
    # Layout (quantity, corner, face * image) keeps every step below contiguous.
    corners = torch.stack([u, v, 1 / vertices[..., 2]]).mT.contiguous()
    corners = corners.index_select(1, faces.T.flatten()).view(3, 3, -1)
    last = corners.new_tensor([[width - 1], [height - 1]])
    low = corners[:2].amin(1).ceil().clamp(min=0)
    extent = (corners[:2].amax(1).floor().minimum(last) - low + 1).clamp(min=0)
    drawn = (extent[0] * extent[1] * (corners[2].amin(0) > 0)).nonzero()[:, 0]
    corners, top = corners.flatten(0, 1).index_select(1, drawn), low[1].index_select(0, drawn)
    u0, u1, u2, v0, v1, v2, w0, w1, w2 = corners
    u1, u2, v1, v2, w1, w2 = u1 - u0, u2 - u0, v1 - v0, v2 - v0, w1 - w0, w2 - w0
    area = u1 * v2 - u2 * v1
    planes = [u0, top - v0, v2 / area, -u2 / area, -v1 / area, u1 / area, w0, w1, w2]

    # One span for each row of each triangle, where its barycentric a, b and 1 - a - b are positive.
    owner, row = _unrolled(extent[1].index_select(0, drawn))
    u0, dv, a_u, a_v, b_u, b_v, w0, w1, w2 = (plane.index_select(0, owner) for plane in planes)
    a, b = a_v * (dv + row), b_v * (dv + row)
    slopes = torch.stack([a_u, b_u, -a_u - b_u]) + 1e-12
    limits = u0 - (torch.stack([a, b, 1 - a - b]) + 1e-4) / slopes
    first = limits.masked_fill(slopes < 0, 0).amax(0).clamp(0, width).ceil()
    final = limits.masked_fill(slopes > 0, width).amin(0).clamp(max=width - 1).floor()
    step = a_u * w1 + b_u * w2
    start = w0 + a * w1 + b * w2 + (first - u0) * step
    line = (drawn % images * height + top.long()).index_select(0, owner) + row
    origin = line * width + first.long()

    span, column = _unrolled((final - first + 1).nan_to_num(0).clamp(min=0))
    nearness = start.index_select(0, span) + step.index_select(0, span) * column
    pixel = origin.index_select(0, span) + column
    nearest = vertices.new_zeros(images * height * width).scatter_reduce(0, pixel, nearness, "amax")
    return 1 / nearest.view(images, height, width)


def _unrolled(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `counts.sum()` items, its group and its place in the group."""
    counts = counts.long()
    group = torch.repeat_interleave(counts)
    before = (counts.cumsum(0) - counts).index_select(0, group)
    return group, torch.arange(len(group), device=counts.device) - before
