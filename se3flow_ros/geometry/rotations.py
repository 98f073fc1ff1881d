"""SO(3) for any batch shape. Rotations are (..., 3, 3) and tangent vectors (..., 3) radians."""

import roma
import torch
from torch import Tensor


def exp(rotation_vector: Tensor) -> Tensor:
    """The rotation about the vector by its length."""
    return roma.rotvec_to_rotmat(rotation_vector)


def log(rotation: Tensor) -> Tensor:
    """The rotation vector, no longer than pi. Goes through a quaternion, so it is exact near pi."""
    return roma.rotmat_to_rotvec(rotation)


def uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Rotations from the Haar measure, on the generator's device."""
    quaternion = torch.randn(*shape, 4, generator=generator, device=generator.device)
    return roma.unitquat_to_rotmat(torch.nn.functional.normalize(quaternion, dim=-1))


def from_z_to(direction: Tensor) -> Tensor:
    """The shortest turn that takes +z to `direction` (..., 3), which must not be along -z."""
    x, y, z = torch.nn.functional.normalize(direction, dim=-1).unbind(-1)
    halfway = torch.stack([-y, x, torch.zeros_like(z), 1 + z], -1)
    return roma.unitquat_to_rotmat(torch.nn.functional.normalize(halfway, dim=-1))


def karcher_mean(rotations: Tensor, weights: Tensor, iterations: int = 8) -> Tensor:
    """The rotation with the least weighted sum of squared angles to (..., N, 3, 3)."""
    weights = (weights / weights.sum(-1, keepdim=True))[..., None]
    mean = roma.special_procrustes((weights[..., None] * rotations).sum(-3))
    for _ in range(iterations):
        mean = mean @ exp((weights * log(mean.mT.unsqueeze(-3) @ rotations)).sum(-2))
    return mean


def covariance(rotations: Tensor, weights: Tensor) -> Tensor:
    """(..., 3, 3) covariance in the tangent space at the Karcher mean, in fixed axes."""
    weights = weights / weights.sum(-1, keepdim=True)
    offsets = log(rotations @ karcher_mean(rotations, weights).mT.unsqueeze(-3))
    return (weights[..., None] * offsets).mT @ offsets


def sphere(count: int, device: torch.device) -> Tensor:
    """(count, 3) evenly spread unit vectors, on a Fibonacci spiral."""
    index = torch.arange(count, device=device) + 0.5
    z, around = 1 - 2 * index / count, index * torch.pi * (3 - 5**0.5)
    ring = (1 - z**2).sqrt()
    return torch.stack([ring * around.cos(), ring * around.sin(), z], -1)


def lattice(directions: int, rolls: int, device: torch.device) -> Tensor:
    """(directions, rolls, 3, 3) even rotations. Along the second axis they differ by a roll."""
    # Each direction's rolls start somewhere else, which fills the gaps between its neighbours'.
    starts = torch.arange(directions, device=device)[:, None] * 0.618 % 1
    angles = (torch.arange(rolls, device=device) + starts) * 2 * torch.pi / rolls
    rolled = exp(torch.nn.functional.pad(angles[..., None], (2, 0)))
    return rolled @ from_z_to(sphere(directions, device)).mT[:, None]
