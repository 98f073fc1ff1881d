"""Depth images of a triangle mesh in plain torch, so training and planning need no OpenGL."""

import torch
from torch import Tensor

from se3flow_ros.geometry.camera import project


def render_depth(vertices: Tensor, faces: Tensor, K: Tensor, height: int, width: int) -> Tensor:
    """(B, height, width) depths, infinite where nothing is seen.

    `vertices` (B, V, 3) are in the optical frame and `faces` is (F, 3). Winding does not matter.
    Triangles that reach behind the camera are left out.
    """
    images, device = len(vertices), vertices.device
    u, v = project(vertices, K).unbind(-1)
    # Layout (quantity, corner, image * face) keeps every step below contiguous.
    corners = torch.stack([u, v, 1 / vertices[..., 2]])[:, :, faces.T].transpose(1, 2).flatten(2)
    last = corners.new_tensor([[width - 1], [height - 1]])
    low = corners[:2].amin(1).ceil().clamp(min=0)
    extent = (corners[:2].amax(1).floor().minimum(last) - low + 1).clamp(min=0)
    drawn = (extent[0] * extent[1] * (corners[2].amin(0) > 0)).nonzero()[:, 0]
    corners, low, extent = corners[..., drawn], low[:, drawn], extent[:, drawn]

    # One fragment for each pixel of each triangle's bounding box.
    counts = (extent[0] * extent[1]).long()
    owner = torch.repeat_interleave(counts)
    rank = (torch.arange(len(owner), device=device) - (counts.cumsum(0) - counts)[owner]).float()
    (u0, v0, w0), (u1, v1, w1), (u2, v2, w2) = (
        corners[:, 0], corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    )  # fmt: skip
    area = u1 * v2 - u2 * v1
    table = torch.stack(
        [extent[0], low[0] - u0, low[1] - v0, v2 / area, -u2 / area, -v1 / area, u1 / area]
    )
    columns, du, dv, a_u, a_v, b_u, b_v = (row.index_select(0, owner) for row in table)
    row = ((rank + 0.5) / columns).floor()
    column = rank - row * columns
    du, dv = du + column, dv + row
    a, b = a_u * du + a_v * dv, b_u * du + b_v * dv
    inside = (torch.minimum(torch.minimum(a, b), 1 - a - b) > -1e-4).nonzero()[:, 0]

    owner = owner[inside]
    nearness = w0[owner] + a[inside] * w1[owner] + b[inside] * w2[owner]
    origin = (drawn // len(faces) * height + low[1].long()) * width + low[0].long()
    pixel = origin[owner] + row[inside].long() * width + column[inside].long()
    nearest = vertices.new_zeros(images * height * width).scatter_reduce(0, pixel, nearness, "amax")
    return 1 / nearest.view(images, height, width)
