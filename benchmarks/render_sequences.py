"""Render videos of one object among others, each as a scene of a BOP folder.

python benchmarks/render_sequences.py DATA OUT --seed 1 --objects 3 6 9 [--kinds camera still]

camera: a shaking camera orbits the pile. object: it is lifted out, carried and turned.
occluder: a bar passes in front of it while the camera drifts. still: nothing moves.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from render_scenes import HEIGHT, WIDTH, cast, caster, drop, measure, photograph, ragged, real_copy
from scipy.spatial.transform import Rotation
from shapes import SCANNED, gather_models, held_out
from tqdm import tqdm

from se3flow_ros.frames.poses import invert, make_pose, orbit, shift
from se3flow_ros.objects.mesh import read_mesh

KINDS = ("camera", "object", "occluder", "still")
NEIGHBOURS = 4


def wander(rng, shares, size):
    """(N, 3) a smooth path from the origin, of about this size."""
    rates, phases = rng.uniform(2, 9, (2, 3, 1)), rng.uniform(0, 7, (2, 3, 1))
    return size * (np.sin(rates * shares + phases) - np.sin(phases)).mean(0).T


def script(kind, start, distance, frames, rng):
    """For each frame, the poses of the camera, of the object and of the bar."""
    shares, way = np.linspace(0, 1, frames), rng.choice([-1, 1])
    sweep, shake = {"camera": (rng.uniform(1, 2.2), 1), "occluder": (0.3, 0.3)}.get(kind, (0, 0))
    azimuths = rng.uniform(0, 7) + way * sweep * shares
    elevations = rng.uniform(0.5, 1) + wander(rng, shares, 0.12 * shake)[:, 0]
    targets = start[:3, 3] + [0, 0, 0.08 * (kind == "object")] + wander(rng, shares, 0.06 * shake)
    targets += rng.normal(0, 0.002 * shake, targets.shape)
    cameras = [
        orbit(target, distance, azimuth, elevation)
        for target, azimuth, elevation in zip(targets, azimuths, elevations, strict=True)
    ]
    poses, bars = [start] * frames, [shift(z=-1)] * frames
    if kind == "object":
        carried = ((shares - 0.2) / 0.8).clip(0)
        spin = trimesh.unitize(rng.normal(size=3)) * rng.uniform(1.5, 3.5) * carried[:, None]
        turns = Rotation.from_rotvec(spin + wander(rng, carried, 0.4)).as_matrix()
        lift = 0.22 * np.sin(np.pi / 2 * (shares / 0.3).clip(max=1))[:, None] ** 2 * [0, 0, 1]
        places = start[:3, 3] + lift + wander(rng, carried, 0.07) * [1, 1, 0.3]
        poses = make_pose(turns @ start[:3, :3], places)
    if kind == "occluder":
        tilt = make_pose(Rotation.from_euler("z", rng.normal(0, 0.4)).as_matrix(), np.zeros(3))
        depth = distance - rng.uniform(0.15, 0.3)
        bars = [cameras[0] @ tilt @ shift(way * 0.5 * (share - 0.5), 0, depth) for share in shares]
    return cameras, poses, bars


def film(folder, kind, number, models, frames, rng):
    """Write one scene. False if the first frame shows too little of the object to start from."""
    others = rng.choice([n for n in models if n != number], NEIGHBOURS, replace=False)
    meshes = [models[n] for n in (*others, number)]
    *piled, start = drop(meshes, rng)
    bar = trimesh.creation.box([rng.uniform(0.04, 0.08), 0.6, 0.03])
    bar.visual.vertex_colors = [*rng.integers(20, 235, 3), 255]
    room = trimesh.creation.box(bounds=[[-2, -2, 0], [2, 2, 3]])
    copies = [*(real_copy(mesh, rng) for mesh in meshes), bar, room]
    focal, look = rng.uniform(570, 900), int(rng.integers(2**31))
    K = np.array([[focal, 0, WIDTH / 2], [0, focal, HEIGHT / 2], [0, 0, 1]])
    grid = np.stack([*np.meshgrid(range(WIDTH), range(HEIGHT)), np.ones((HEIGHT, WIDTH))], -1)
    rays = grid.reshape(-1, 3) @ np.linalg.inv(K).T
    entries = []
    moments = script(kind, start, focal / 1000 * rng.uniform(0.85, 1.3), frames, rng)
    for image, (camera, pose, barrier) in enumerate(zip(*moments, strict=True)):
        eye, directions = camera[:3, 3], rays @ camera[:3, :3].T
        scene = caster(copies, [*piled, pose, barrier, np.eye(4)])
        hit = cast(scene, eye, directions)
        mask = hit["geometry_ids"] == NEIGHBOURS
        alone = cast(caster([copies[NEIGHBOURS]], [pose]), eye, directions[::7])["t_hit"]
        share = min(float(mask[::7].sum() / max(np.isfinite(alone).sum(), 1)), 1.0)
        if image == 0 and share < 0.6:
            return False
        same = np.random.default_rng
        colour = photograph([*meshes, bar, room], scene, hit, eye, directions, same(look), rng)
        slope = np.abs((hit["primitive_normals"] * trimesh.unitize(directions)).sum(1))
        exact, slope = (layer.reshape(HEIGHT, WIDTH) for layer in (hit["t_hit"], slope))
        depth = (measure(exact, slope, same(look), None, rng) * 1000).round().astype(np.uint16)
        Image.fromarray(colour).save(folder / f"rgb/{image:06d}.jpg", quality=92)
        Image.fromarray(depth).save(folder / f"depth/{image:06d}.png", compress_level=1)
        Image.fromarray(ragged(mask.reshape(HEIGHT, WIDTH), rng, None)).save(
            folder / f"mask_visib/{image:06d}_000000.png"
        )
        T = invert(camera) @ pose
        truth = {"cam_R_m2c": T[:3, :3].flatten().tolist(), "cam_t_m2c": (1000 * T[:3, 3]).tolist()}
        entries.append({
            "camera": {"cam_K": K.flatten().tolist(), "depth_scale": 1.0},
            "gt": [{"obj_id": number, **truth}],
            "gt_info": [{"visib_fract": share, "kind": kind}],
        })  # fmt: skip
    for name in entries[0]:
        (folder / f"scene_{name}.json").write_text(
            json.dumps(dict(enumerate(entry[name] for entry in entries)))
        )
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the BOP folders ycbv and lmo")
    parser.add_argument("out", type=Path)
    parser.add_argument("--objects", type=int, nargs="+", required=True, help="see shapes.py")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS[:3])
    parser.add_argument("--frames", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    tuning = not any(map(held_out, args.objects))
    models = {
        n: read_mesh(args.out / f"models/obj_{n:06d}.ply", "mm")[0]
        for n in gather_models(args.data, args.out / "models")
        if n < SCANNED and not (tuning and held_out(n))
    }
    plan = [(number, kind) for number in args.objects for kind in args.kinds]
    for scene, (number, kind) in enumerate(tqdm(plan, unit="sequence")):
        folder, rng = args.out / f"test/{scene:06d}", np.random.default_rng([args.seed, scene])
        for name in ("rgb", "depth", "mask_visib"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        while not film(folder, kind, number, models, args.frames, rng):
            pass


if __name__ == "__main__":
    main()
