"""The plane that an object stands on or in front of, where the view shows one."""

import torch
from torch import Tensor

TRIES = 96
LEAST_SHARE = 0.3


def find_support(around: Tensor, on_object: Tensor, tolerance: float) -> Tensor | None:
    """(4,) a plane whose normal faces the camera, from nearby points (N, 3) in random order.

    A neighbour's flat side is no support: the scene would go on behind it, or the object would.
    """
    if len(around) < 3 * TRIES:
        return None
    first, second, third = around[: 3 * TRIES].view(3, TRIES, 3)
    planes = plane_through(first, torch.linalg.cross(second - first, third - first))
    near = heights(planes, around).abs() < tolerance
    clear = (heights(planes, on_object) < -2 * tolerance).float().mean(1) < 0.1
    members = near[(near.sum(1) * (clear & planes[:, :3].any(1))).argmax()]
    plane, members = refitted(around, members, tolerance)
    behind = max(
        (heights(plane, points) < -2 * tolerance).float().mean() for points in (around, on_object)
    )
    return plane if members.float().mean() > LEAST_SHARE and behind < 0.1 else None


def heights(planes: Tensor, points: Tensor) -> Tensor:
    """(..., N) metres from planes (..., 4) to points (N, 3)."""
    return planes[..., :3] @ points.T + planes[..., 3:]


def refitted(points: Tensor, members: Tensor, tolerance: Tensor | float) -> tuple[Tensor, Tensor]:
    """The plane that best fits the `members` (N,) of `points` (N, 3), and its own members."""
    for _ in range(2):
        weights = members.float()
        centre = weights @ points / weights.sum().clamp(min=1)
        spread = ((points - centre).T * weights) @ (points - centre)
        plane = plane_through(centre, torch.linalg.eigh(spread).eigenvectors[:, 0])
        members = heights(plane, points).abs() < tolerance
    return plane, members


def plane_through(points: Tensor, normals: Tensor) -> Tensor:
    """(..., 4) planes whose normals face the camera."""
    normals = torch.nn.functional.normalize(normals, dim=-1)
    offsets = -(normals * points).sum(-1, keepdim=True)
    return torch.cat([normals, offsets], -1) * offsets.sign()
