"""Point-to-plane Gauss-Newton for a batch of poses.

Vectors are laid out (3, K poses, N points), which keeps the element-wise work contiguous.
Twists are in the object's frame: a turn, then a move in units of the object's radius.
"""

import torch
from torch import Tensor

from se3flow_ros.geometry.poses import Poses

DAMPING = 2e-3
"""Per point. Directions with less curvature than this are not seen, and hardly move."""


def planar(poses: Poses, points: Tensor) -> Tensor:
    """`points` (N, 3) through `poses` (K,), as (3, K, N)."""
    rows, shifts = poses.R.transpose(0, 1).flatten(0, 1), poses.p.T.reshape(-1, 1)
    return torch.addmm(shifts, rows, points.T).view(3, len(poses), len(points))


def gather(table: Tensor, index: Tensor) -> Tensor:
    """Rows of `table` (M, C) at `index` (K, N), as (C, K, N)."""
    return table.index_select(0, index.flatten()).T.contiguous().view(table.shape[1], *index.shape)


def normal_equations(
    points: Tensor, normals: Tensor, errors: Tensor, say: Tensor, radius: float
) -> Tensor:
    """(K, 7, 7) sums for moving the object by `errors` (K, N) along `normals` at `points`.

    The last column is the right-hand side. Each point counts with the square of its `say`.
    """
    (x, y, z), (a, b, c) = points / radius, normals * say
    rows = torch.stack(
        [y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, errors * say / radius], 1
    )
    return rows @ rows.mT


def step(poses: Poses, equations: Tensor, radius: float) -> Poses:
    """One damped step, for equations that are scaled to a single point."""
    curvature = equations[:, :6, :6] + DAMPING * torch.eye(6, device=equations.device)
    return twisted(poses, torch.linalg.solve_ex(curvature, equations[:, :6, 6]).result, radius)


def twisted(poses: Poses, twists: Tensor, radius: float) -> Poses:
    """`poses` moved by `twists` (K, 6)."""
    # Cayley's map agrees with the exponential to second order, in a tenth of the operations.
    identity = torch.eye(3, device=twists.device)
    skew = torch.linalg.cross(identity[None], twists[:, None, :3])
    scale = 1 + twists[:, None, :3].square().sum(2, keepdim=True) / 4
    turns = identity + torch.baddbmm(skew, skew, skew, alpha=0.5) / scale
    return poses @ Poses(turns, radius * twists[:, 3:])


def loosest_line(curvature: Tensor, radius: float) -> tuple[Tensor, Tensor, Tensor]:
    """The line about which turning costs least: its direction, a point on it, and that cost."""
    moves = curvature[:, 3:, 3:] + DAMPING * torch.eye(3, device=curvature.device)
    follows = -torch.linalg.solve(moves, curvature[:, 3:, :3])
    costs, axes = torch.linalg.eigh(curvature[:, :3, :3] + curvature[:, :3, 3:] @ follows)
    drift = (follows @ axes[..., :1])[..., 0] * radius
    return axes[..., 0], torch.linalg.cross(axes[..., 0], drift), costs[:, 0]
