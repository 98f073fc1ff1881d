"""Render cluttered table scenes as a BOP folder, by ray casting and not by the training renderer.

python benchmarks/render_scenes.py DATA OUT --instances 1200 --seed 1 [--tuning] [--stress KIND]
"""

import argparse
import json
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import open3d as o3d
import torch
import trimesh
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation
from shapes import MUGS, SCANNED, gather_models, held_out, on_handle
from tqdm import tqdm

from se3flow_ros.frames.poses import invert, make_pose, orbit, transform
from se3flow_ros.objects.mesh import read_mesh, surface_colours
from se3flow_ros.sensing.noise import stereo_depth

HEIGHT, WIDTH = 480, 640
LEAST_VISIBLE, LEAST_PIXELS = 0.3, 400
HANDLE_PIXELS = 30
PER_SCENE = 6


def drop(meshes, rng):
    """Poses after the objects' hulls have fallen into a loose pile. Half start upright."""
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    placed = []
    for number, mesh in enumerate(meshes):
        upright = rng.random() < 0.5
        turn = Rotation.from_euler("z", rng.uniform(0, 7)) if upright else Rotation.random(rng=rng)
        low, high = (f(turn.apply(mesh.convex_hull.vertices), axis=0) for f in (np.min, np.max))
        options = []
        for xy in rng.uniform(-0.16, 0.16, (4, 2)):
            below = [
                top[2]
                for base, top in placed
                if (xy + low[:2] < top[:2]).all() and (xy + high[:2] > base[:2]).all()
            ]
            options.append([*xy, max(below, default=0.0) - low[2] + 0.002])
        position = np.array(min(options, key=lambda option: option[2]))
        placed.append((position + low, position + high))
        spec.add_mesh(
            name=str(number), uservert=mesh.convex_hull.vertices.flatten(), maxhullvert=200
        )
        body = spec.worldbody.add_body(pos=position, quat=np.roll(turn.as_quat(), 1))
        body.add_freejoint()
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=str(number),
            condim=6,
            friction=[1, 0.02, 0.005],
        )
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 900)
    return make_pose(data.xmat[1:].reshape(-1, 3, 3), data.xpos[1:])


def real_copy(mesh, rng):
    """No object is quite its mesh: about 1% in size, and a millimetre in shape."""
    waves = np.sin(mesh.vertices @ rng.normal(0, 40, (3, 6)) + rng.uniform(0, 7, 6))
    vertices = mesh.vertices * rng.normal(1, 0.006, 3) + waves @ rng.normal(0, 0.0003, (6, 3))
    return SimpleNamespace(vertices=vertices, faces=mesh.faces)


def caster(meshes, poses):
    scene = o3d.t.geometry.RaycastingScene()
    for mesh, pose in zip(meshes, poses, strict=True):
        scene.add_triangles(
            transform(pose, mesh.vertices).astype(np.float32), mesh.faces.astype(np.uint32)
        )
    return scene


def cast(scene, origins, directions):
    rays = np.hstack(np.broadcast_arrays(origins, directions)).astype(np.float32)
    return {name: value.numpy() for name, value in scene.cast_rays(rays).items()}


def smooth(rng, grain):
    """Noise of about unit variance over the image."""
    coarse = rng.normal(size=(HEIGHT // grain + 2, WIDTH // grain + 2)).astype(np.float32)
    return 1.2 * np.array(Image.fromarray(coarse).resize((WIDTH, HEIGHT), Image.BICUBIC))


def photograph(meshes, scene, hit, eye, directions, rng, luck=None):
    """Two coloured lamps with shadows and highlights, through a camera with its own response.

    In a sequence `rng` repeats, and `luck` gives what changes from frame to frame.
    """
    ids, points = hit["geometry_ids"], eye + directions * hit["t_hit"][:, None]
    normals = (
        hit["primitive_normals"] * -np.sign((hit["primitive_normals"] * directions).sum(1))[:, None]
    )
    squares = np.floor(points[:, :2] / rng.uniform(0.02, 0.3)).sum(1).astype(int) % 2
    albedo = (rng.uniform(0.15, 0.8, (2, 1)) + rng.uniform(-0.12, 0.12, (2, 3)))[squares]
    for number, mesh in enumerate(meshes[:-1]):
        uv = hit["primitive_uvs"][ids == number]
        shares = np.column_stack([1 - uv.sum(1), uv])
        albedo[ids == number] = surface_colours(mesh, hit["primitive_ids"][ids == number], shares)
        if luck is None and len(uv) and rng.random() < 0.15:
            sticker = np.abs(points - rng.choice(points[ids == number])).max(1) < rng.uniform(
                0.005, 0.014
            )
            albedo[sticker & (ids == number)] = rng.uniform(0.7, 1.0)
    # A real copy is printed and worn differently from the one that was scanned.
    albedo *= 1 + 0.07 * smooth(rng, 25).reshape(-1, 1)
    gloss = (rng.uniform(0, 1, len(meshes)) ** 2)[ids]
    light, shine = rng.uniform(0.1, 0.6) * (0.7 + 0.3 * normals[:, 2:]), 0.0
    for _ in range(2):
        lamp = trimesh.unitize(rng.normal(size=3) * [1, 1, 0] + [0, 0, rng.uniform(0.5, 2)] + eye)
        lit = cast(scene, points + 5e-4 * normals, lamp)["t_hit"][:, None] > 0.5
        power = lit * rng.uniform(0.1, 0.8) * np.exp(0.12 * rng.normal(size=3))
        light = light + power * (normals @ lamp).clip(0)[:, None]
        halfway = trimesh.unitize(lamp - trimesh.unitize(directions))
        shine = shine + power * (gloss * (normals * halfway).sum(1).clip(0.3) ** 40)[:, None]
    linear = (
        (albedo.clip(0) ** 2.2 * light + 0.5 * shine)
        * rng.uniform(0.6, 2.2)
        * np.exp(0.1 * rng.normal(size=3))
    )
    image = linear.reshape(HEIGHT, WIDTH, 3) ** (rng.uniform(0.8, 1.7) / 2.2)
    grey = image.mean(-1, keepdims=True)
    image = grey + (image - grey) * rng.uniform(0.7, 1.8)
    image = ndimage.gaussian_filter(image, (*[rng.uniform(0.4, 1.2)] * 2, 0))
    image += rng.uniform(0.005, 0.035) * (luck or rng).normal(size=image.shape)
    return (image.clip(0, 1) * 255).astype(np.uint8)


def bent(depth, rng):
    """Time of flight and neural stereo give smooth depth that is wrong over whole patches."""
    # Light that bounces in a corner, or a network's prior, bridges the gap to the table.
    rounded = ndimage.gaussian_filter(depth, rng.uniform(2, 6))
    depth = depth + (rounded - depth) / (1 + ((rounded - depth) / rng.uniform(0.003, 0.01)) ** 4)
    depth = depth + rng.uniform(0.0005, 0.003) * smooth(rng, int(rng.integers(15, 50)))
    return ndimage.shift(depth, rng.normal(0, 2, 2), order=0, mode="nearest").astype(np.float32)


def measure(depth, slope, rng, stress, luck=None):
    """Depth with patch noise, a slow warp, a scale error, holes, and a shift against colour."""
    factor = 2.0 if stress == "noise" else 1.0
    generator = torch.Generator().manual_seed(int((luck or rng).integers(2**31)))
    holes = rng.uniform(0, 0.05) + 0.3 * (stress == "holes")
    # Matching patches rounds corners off and fills narrow gaps.
    rounded = ndimage.gaussian_filter(depth, rng.uniform(0.5, 3))
    depth = np.where(np.abs(rounded - depth) < 0.005, rounded, depth)
    error = factor * rng.uniform(0.001, 0.004)
    if stress == "smooth":
        depth, error = bent(depth, rng), error / 4
    noisy = stereo_depth(torch.tensor(depth)[None], error, rng.uniform(3, 9), holes, generator)[
        0
    ].numpy()
    noisy = noisy * (1 + factor * (rng.uniform(-0.004, 0.004) + 0.0012 * smooth(rng, 60)))
    noisy[slope + 0.08 * smooth(luck or rng, 5) < rng.uniform(0.05, 0.25)] = 0
    return ndimage.shift(noisy, rng.normal(0, 1.5, 2), order=0).clip(0, 6)


def ragged(mask, rng, stress):
    """The outline wanders by a pixel or two; under stress it is also 3 pixels in or out."""
    depth = ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask)
    bias, side = rng.uniform(-1, 1), rng.choice([-3.5, 3.5])
    return depth + (side if stress == "masks" else bias) + smooth(rng, 10) > 0


def render(folder, image, numbers, models, rng, stress):
    """Write one image and return its entries for the scene's three JSON files."""
    meshes = [models[number] for number in numbers]
    poses = drop(meshes, rng)
    focal = rng.uniform(570, 1070)
    camera = orbit(
        np.array([0, 0, 0.05]),
        focal / 1000 * rng.uniform(0.75, 1.35),
        rng.uniform(0, 7),
        rng.uniform(0.3, 1.1),
    )
    K = np.array([[focal, 0, WIDTH / 2], [0, focal, HEIGHT / 2], [0, 0, 1]])
    pixels = np.stack(
        [*np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), np.ones((HEIGHT, WIDTH))], -1
    )
    eye, directions = camera[:3, 3], pixels.reshape(-1, 3) @ np.linalg.inv(K).T @ camera[:3, :3].T
    room = trimesh.creation.box(bounds=[[-2, -2, 0], [2, 2, 3]])
    scene = caster([*(real_copy(mesh, rng) for mesh in meshes), room], [*poses, np.eye(4)])
    hit = cast(scene, eye, directions)
    Image.fromarray(photograph([*meshes, room], scene, hit, eye, directions, rng)).save(
        folder / f"rgb/{image:06d}.jpg", quality=92
    )
    slope = np.abs((hit["primitive_normals"] * trimesh.unitize(directions)).sum(1))
    depth = measure(hit["t_hit"].reshape(HEIGHT, WIDTH), slope.reshape(HEIGHT, WIDTH), rng, stress)
    Image.fromarray((depth * 1e4).round().astype(np.uint16)).save(
        folder / f"depth/{image:06d}.png", compress_level=1
    )

    truths, infos = [], []
    for index, (number, mesh, pose) in enumerate(zip(numbers, meshes, poses, strict=True)):
        mask, T = hit["geometry_ids"] == index, invert(camera) @ pose
        # Twice the field of view at half the resolution counts what the image's edge cuts off.
        wide = (2 * pixels.reshape(-1, 3) - [WIDTH / 2, HEIGHT / 2, 1]) @ np.linalg.inv(K).T
        whole = 4 * np.isfinite(cast(caster([mesh], [T]), np.zeros(3), wide)["t_hit"]).sum()
        if mask.sum() < max(LEAST_VISIBLE * whole, LEAST_PIXELS):
            continue
        info = {"visib_fract": min(float(mask.sum() / whole), 1.0)}
        if number in MUGS:
            local = transform(invert(pose), eye + directions[mask] * hit["t_hit"][mask, None])
            info["hidden_handle"] = bool(on_handle(mesh, local).sum() < HANDLE_PIXELS)
        name = f"mask_visib/{image:06d}_{len(truths):06d}.png"
        Image.fromarray(ragged(mask.reshape(HEIGHT, WIDTH), rng, stress)).save(folder / name)
        truths.append(
            {
                "obj_id": number,
                "cam_R_m2c": T[:3, :3].flatten().tolist(),
                "cam_t_m2c": (1000 * T[:3, 3]).tolist(),
            }
        )
        infos.append(info)
    return {
        "camera": {"cam_K": K.flatten().tolist(), "depth_scale": 0.1},
        "gt": truths,
        "gt_info": infos,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the BOP folders ycbv and lmo")
    parser.add_argument("out", type=Path)
    parser.add_argument("--instances", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out objects")
    parser.add_argument("--stress", choices=["noise", "masks", "holes", "smooth"])
    parser.add_argument("--objects", type=int, nargs="+", help="draw from these alone")
    args = parser.parse_args()
    numbers = [
        n
        for n in gather_models(args.data, args.out / "models")
        if (
            n in args.objects if args.objects else n < SCANNED and not (args.tuning and held_out(n))
        )
    ]
    models = {n: read_mesh(args.out / f"models/obj_{n:06d}.ply", "mm")[0] for n in numbers}
    # Mugs come three times as often as the rest, since they are the ambiguous case.
    chances = np.array([3.0 if n in MUGS else 1.0 for n in numbers])
    folder = args.out / "test" / f"{args.seed:06d}"
    for name in ("rgb", "depth", "mask_visib"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    entries = []
    with tqdm(total=args.instances, unit="instance", mininterval=5) as progress:
        while progress.n < args.instances:
            rng = np.random.default_rng([args.seed, len(entries)])
            chosen = rng.choice(
                numbers, PER_SCENE, replace=False, p=chances / chances.sum()
            ).tolist()
            entries.append(render(folder, len(entries), chosen, models, rng, args.stress))
            progress.update(len(entries[-1]["gt"]))
    for name in entries[0]:
        (folder / f"scene_{name}.json").write_text(
            json.dumps(dict(enumerate(e[name] for e in entries)))
        )


if __name__ == "__main__":
    main()
