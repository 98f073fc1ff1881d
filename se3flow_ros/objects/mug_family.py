"""Mugs of many forms, from which the shipped category learns."""

import numpy as np
import trimesh

RINGS, CORNERS = 18, 8


def random_mug(rng: np.random.Generator) -> trimesh.Trimesh:
    """Metres, with z up and the handle towards +x. It may taper, bulge, flare and have a foot."""
    rim = rng.uniform(0.033, 0.056)
    height, wall = min(rim * rng.uniform(1.4, 3.3), 0.155), rng.uniform(0.003, 0.006)
    rise = np.array([0, 0.02, 0.06, 0.12, 0.22, 0.35, 0.5, 0.65, 0.8, 0.92, 1])
    taper = rng.choice([rng.uniform(-0.04, 0.08), rng.uniform(-0.15, 0.4)])
    bulge, flare, rounding = rng.uniform([-0.04, 0, 0], [0.16, 0.1, 0.4]) * (rng.random(3) < 0.55)
    radii = rim * (
        1
        - taper * (1 - rise)
        + bulge * np.sin(np.pi * rise)
        - flare * (1 - rise**8)
        - (rounding + 0.03) * np.exp(-rise / rng.uniform(0.03, 0.16))
    )
    outside = np.column_stack([radii, rise * height])
    floor, recess = wall + rng.uniform(0.001, 0.006), rng.uniform(0, 0.003)
    inside = (outside - [wall, 0])[outside[:, 1] > floor][::-1]
    profile = [
        [0, recess],
        [0.8 * radii[0], recess],
        *outside,
        *inside,
        [0.85 * inside[-1, 0], floor],
        [0, floor],
    ]
    body = trimesh.creation.revolve(np.array(profile), sections=28)
    return trimesh.util.concatenate([body, _handle(outside - [wall / 2, 0], rng)])


def _handle(wall: np.ndarray, rng: np.random.Generator) -> trimesh.Trimesh:
    """A strap from round to square, and from even to ear-shaped, that ends in the `wall`."""
    height, along = wall[-1, 1], np.linspace(-np.pi / 2, np.pi / 2, RINGS)
    low, high = height * rng.uniform(0.12, 0.4), height * rng.uniform(0.72, 0.92)
    power, reach = rng.uniform(0.5, 1.0), rng.uniform(0.022, 0.043)
    out, up = np.cos(along).clip(0) ** power, np.sign(along) * np.abs(np.sin(along)) ** power
    z = (low + high) / 2 + (high - low) / 2 * (up + rng.uniform(-0.05, 0.35) * out)
    x = np.interp(z, wall[:, 1], wall[:, 0]) + reach * out * (1 + rng.uniform(0, 0.4) * up)
    spine = np.column_stack([x, np.zeros(RINGS), z])
    outward = trimesh.unitize(np.cross([0, 1, 0], np.gradient(spine, axis=0)))
    around = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)[:, None]
    thickness, width = rng.uniform(0.003, 0.006), rng.uniform(0.005, 0.01)
    ring = thickness * np.cos(around) * outward[:, None] + np.sin(around) * [0, width, 0]
    index = np.arange(RINGS * CORNERS).reshape(RINGS, CORNERS)
    turned = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], turned[:-1], turned[1:], index[1:]], -1).reshape(-1, 4)
    vertices = (spine[:, None] + ring).reshape(-1, 3)
    return trimesh.Trimesh(vertices, trimesh.geometry.triangulate_quads(quads))
