"""SO(3) for any batch shape. Rotations are (..., 3, 3) and tangent vectors (..., 3) radians."""

import torch
from torch import Tensor


def exp(rotation_vector: Tensor) -> Tensor:
    """The rotation about the vector by its length."""
    half = (rotation_vector.square().sum(-1, keepdim=True) + 1e-20).sqrt() / 2
    return _from_quaternion(torch.cat([rotation_vector * half.sin() / (2 * half), half.cos()], -1))


def log(rotation: Tensor) -> Tensor:
    """The rotation vector, no longer than pi. Goes through a quaternion, so it is exact near pi."""
    axis, cosine = _surest_row(_quaternion_form(rotation, 1.0)).split(3, -1)
    sine = (axis.square().sum(-1, keepdim=True) + 1e-20).sqrt()
    return axis * (2 * torch.atan2(sine, cosine.abs()) / sine).copysign(cosine)


def nearest(matrices: Tensor) -> Tensor:
    """The rotation nearest to each (..., 3, 3)."""
    if matrices.requires_grad:
        # Its gradient is stable, but it takes a second to import.
        import roma

        return roma.special_procrustes(matrices)
    # The quaternion is the leading eigenvector of Davenport's matrix, shifted to be positive.
    # Powers find it without waiting for a GPU, as an SVD would.
    size = torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-20
    form = _quaternion_form(matrices / size, 2.0)
    for _ in range(5):
        form = torch.linalg.matrix_power(form, 16)
        form = form / form.diagonal(0, -2, -1).sum(-1)[..., None, None]
    return _from_quaternion(_surest_row(form))


def uniform(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Rotations from the Haar measure, on the generator's device."""
    quaternion = torch.randn(*shape, 4, generator=generator, device=generator.device)
    return _from_quaternion(quaternion)


def from_z_to(direction: Tensor) -> Tensor:
    """The shortest turn that takes +z to `direction` (..., 3), which must not be along -z."""
    x, y, z = torch.nn.functional.normalize(direction, dim=-1).unbind(-1)
    return _from_quaternion(torch.stack([-y, x, torch.zeros_like(z), 1 + z], -1))


def _quaternion_form(matrices: Tensor, shift: float) -> Tensor:
    """(..., 4, 4) whose value at a unit quaternion is `shift` plus its rotation's dot product.

    For a rotation and a shift of 1, each row is a multiple of its quaternion.
    """
    identity = torch.eye(3, dtype=matrices.dtype, device=matrices.device)
    trace = matrices.diagonal(0, -2, -1).sum(-1)[..., None, None]
    sines = torch.linalg.cross(*torch.broadcast_tensors(identity, matrices)).sum(-2, keepdim=True)
    upper = torch.cat([matrices + matrices.mT + (shift - trace) * identity, -sines.mT], -1)
    return torch.cat([upper, torch.cat([-sines, shift + trace], -1)], -2)


def _surest_row(form: Tensor) -> Tensor:
    surest = form.diagonal(0, -2, -1).argmax(-1)[..., None, None]
    return form.take_along_dim(surest, -2)[..., 0, :]


def _from_quaternion(xyzw: Tensor) -> Tensor:
    axis, cosine = torch.nn.functional.normalize(xyzw, dim=-1)[..., None, :].split(3, -1)
    identity = torch.eye(3, dtype=xyzw.dtype, device=xyzw.device)
    skew = torch.linalg.cross(*torch.broadcast_tensors(identity, axis))
    return (2 * cosine.square() - 1) * identity + 2 * (cosine * skew + axis * axis.mT)


def karcher_mean(rotations: Tensor, weights: Tensor, iterations: int = 8) -> Tensor:
    """The rotation with the least weighted sum of squared angles to (..., N, 3, 3)."""
    weights = (weights / weights.sum(-1, keepdim=True))[..., None]
    mean = nearest((weights[..., None] * rotations).sum(-3))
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
