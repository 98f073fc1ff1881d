"""How far observed colours are from an object's, once the unknown light is allowed for."""

import torch
from torch import Tensor

DARK = 0.1
"""Added to the mean brightness, so that the noise of a dark object does not count as contrast."""
LIGHT_PRIOR = (0.005, 0.01, 0.01, 0.01, 0.01)
"""Ridge terms of the gain, the three parts of the shading, and an offset."""
TINT_PRIOR = (0.003, 0.15, 0.15)
"""Ridge terms of the saturation and the two parts of the white balance."""
SHADOWED = 0.2
"""The strength of colour from which shadows change it more than noise does."""


def colour_misfit(observed: Tensor, painted: Tensor, normals: Tensor, weights: Tensor) -> Tensor:
    """(3, K): variances left in brightness and in hue, and the squared log of the exposure.

    `observed` (3, N) and `painted` (3, K, N) are tones, `normals` is (3, K, N), `weights` (N,).
    """
    weights = (weights / weights.sum()).expand_as(painted[0])
    levels = [(weights * tones[0]).sum(1, keepdim=True) + DARK for tones in (observed, painted)]
    seen, paint, root = observed[:, None] / levels[0], painted / levels[1], weights.sqrt()
    # Light from any direction is, to first order, linear in the normal.
    columns = [paint[0], *(paint[0] * normals), torch.ones_like(root), seen[0] - paint[0]]
    light, brightness = _ridge(torch.stack(columns, 1) * root[:, None], LIGHT_PRIOR)
    shading = 1 + light[:, :1] + (light[:, 1:4].T[..., None] * normals).sum(0)
    hue, zero = paint[1:] * shading.clamp(0.4, 2.0), torch.zeros_like(root)
    # A shadow moves a colour along its own direction, so only a change across it counts in full.
    strength = torch.hypot(seen[1], seen[2]) + 1e-6
    x, y = (seen[1] + 1e-6) / strength, seen[2] / strength
    along, across = x * hue[0] + y * hue[1], x * hue[1] - y * hue[0]
    leeway = (1 + (strength / SHADOWED).square()).rsqrt()
    rows = [
        torch.stack([along, x * seen[0] + zero, y * seen[0] + zero, strength - along], 1)
        * (root * leeway)[:, None],
        torch.stack([across, -y * seen[0] + zero, x * seen[0] + zero, -across], 1) * root[:, None],
    ]
    _, tint = _ridge(torch.cat(rows, 2), TINT_PRIOR)
    return torch.stack([brightness, tint, (levels[0] / levels[1]).log().square()[:, 0]])


def _ridge(columns: Tensor, prior: tuple[float, ...]) -> tuple[Tensor, Tensor]:
    """Fit the last of `columns` (K, C, N) by the others; the coefficients and what is left."""
    gram = columns @ columns.mT
    solution = torch.linalg.solve_ex(
        gram[:, :-1, :-1] + gram.new_tensor(prior).diag(), gram[:, :-1, -1]
    ).result
    return solution, (gram[:, -1, -1] - (solution * gram[:, -1, :-1]).sum(1)).clamp(min=0)
