"""Generated household shapes, which the grasp flow is trained on. Each is a set of convex parts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from se3flow_ros.objects.mug import Mug

Parts = list[np.ndarray]
"""Point sets (N, 3) in metres, whose convex hulls fill the shape."""


@dataclass(frozen=True)
class Generated:
    """One shape."""

    kind: str
    mesh: trimesh.Trimesh
    parts: Parts


def generate(kind: str, rng: np.random.Generator) -> Generated:
    """A random shape of one of the `KINDS`."""
    if kind == "mug":
        mug = Mug.random(rng)
        return Generated(kind, mug.mesh(), mug.convex_parts(16))
    parts = _MAKERS[kind](rng)
    hulls = [trimesh.convex.convex_hull(part) for part in parts]
    return Generated(kind, trimesh.util.concatenate(hulls), parts)


def _block(size: np.ndarray) -> np.ndarray:
    return np.array(list(product((-0.5, 0.5), repeat=3))) * size


def _ring(x: float, y: float, z: float, squareness: float = 1.0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.column_stack([np.sign(unit) * np.abs(unit) ** squareness * [x, y], np.full(24, z)])


def _rod(
    start: np.ndarray, end: np.ndarray, x: float, y: float, squareness: float = 1.0
) -> np.ndarray:
    turn = Rotation.align_vectors(end - start, [0, 0, 1])[0]
    return np.vstack([turn.apply(_ring(x, y, 0, squareness)) + place for place in (start, end)])


def _box(rng: np.random.Generator) -> Parts:
    return [_block(rng.uniform([0.018, 0.04, 0.05], [0.068, 0.13, 0.2]))]


def _can(rng: np.random.Generator) -> Parts:
    squat = rng.random() < 0.25
    radius = rng.uniform(0.03, 0.05) if squat else rng.uniform(0.015, 0.035)
    height = rng.uniform(0.025, 0.06) if squat else rng.uniform(0.06, 0.16)
    return [np.vstack([_ring(radius, radius, z) for z in (0, height)])]


def _bottle(rng: np.random.Generator) -> Parts:
    x, squareness, height = rng.uniform(0.016, 0.034), rng.uniform(0.5, 1), rng.uniform(0.08, 0.19)
    y, neck = x * rng.uniform(1, 1.8), rng.uniform(0.008, 0.018)
    shoulder = height * rng.uniform(1.08, 1.3)
    body = [_ring(x, y, 0, squareness), _ring(x, y * rng.uniform(0.8, 1.05), height, squareness)]
    cap = [_ring(neck, neck, z) for z in (shoulder, shoulder + rng.uniform(0.012, 0.04))]
    return [np.vstack([*body, cap[0]]), np.vstack(cap)]


def _bowl(rng: np.random.Generator) -> Parts:
    rim, height, wall = (
        rng.uniform(0.05, 0.095),
        rng.uniform(0.035, 0.08),
        rng.uniform(0.003, 0.007),
    )
    foot, belly = rim * rng.uniform(0.4, 0.7), rng.uniform(0.5, 0.85)
    profile = [(foot, 0.0), (foot + belly * (rim - foot), height / 2), (rim, height)]
    levels = [[_ring(r, r, z), _ring(r - wall, r - wall, max(z, wall))] for r, z in profile]
    staves = [
        np.vstack([ring[[i - 1, i]] for ring in (*low, *high)])
        for low, high in pairwise(levels)
        for i in range(24)
    ]
    return [np.vstack(levels[0]), *staves]


def _tool(rng: np.random.Generator) -> Parts:
    """A handle, with a shaft, a head across it, or a head and a foot."""
    length, (x, y) = rng.uniform(0.08, 0.16), rng.uniform(0.008, 0.022, 2)
    top = np.array([0, 0, length])
    parts, style = [_rod(np.zeros(3), top, x, y, rng.uniform(0.4, 1))], rng.integers(4)
    if style == 1:
        parts.append(_rod(top, top * rng.uniform(1.3, 1.7), 0.005, 0.005))
    if style >= 2:
        ends = [top + np.array([0, side * rng.uniform(0.02, 0.09), 0]) for side in (-1, 1)]
        x, y = rng.uniform(0.012, 0.028, 2)
        parts.append(_rod(ends[0], ends[1], x, y, rng.uniform(0.4, 1)))
    if style == 3:
        parts.append(_block(rng.uniform([0.04, 0.05, 0.02], [0.06, 0.09, 0.05])))
    return parts


def _bent(rng: np.random.Generator) -> Parts:
    """An arc, such as a fruit or a hook."""
    sweep, length, thick = rng.uniform(0.5, 2.6), rng.uniform(0.1, 0.22), rng.uniform(0.008, 0.02)
    angles = np.linspace(0, sweep, 6)
    spine = length / sweep * np.column_stack([np.zeros(6), np.cos(angles), np.sin(angles)])
    return [_rod(a - (b - a) / 8, b + (b - a) / 8, thick, thick) for a, b in pairwise(spine)]


def _toy(rng: np.random.Generator) -> Parts:
    """A few lumps."""
    ball, parts, centre = trimesh.creation.icosphere(2).vertices, [], np.zeros(3)
    for scale in (1.0, 0.75, 0.5)[: rng.integers(1, 4)]:
        radii = scale * rng.uniform([0.018, 0.02, 0.025], [0.033, 0.045, 0.055])
        parts.append(centre + Rotation.random(None, rng).apply(ball * radii))
        centre = parts[0][rng.integers(len(ball))] * 1.2
    return parts


_MAKERS: dict[str, Callable[[np.random.Generator], Parts]] = {
    "box": _box,
    "can": _can,
    "bottle": _bottle,
    "bowl": _bowl,
    "tool": _tool,
    "bent": _bent,
    "toy": _toy,
}
KINDS = ("mug", *_MAKERS)
