"""Where things lie on the simulated table. Poses are `T_base_mesh`."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import make_pose, shift, transform
from se3flow_ros.objects.rests import random_rest
from se3flow_ros.sim.things import Thing

GAPS = (0.04, 0.1)
"""Metres between the target and each other thing, seen from above."""


def upright(thing: Thing, place: np.ndarray, yaw: float) -> np.ndarray:
    """Standing with the mesh's z up."""
    return make_pose(Rotation.from_euler("z", yaw).as_matrix(), place) @ shift(
        z=-thing.corners[:, 2].min()
    )


def lying(thing: Thing, place: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In a random one of its rests, with its centre over `place`."""
    return shift(*place) @ random_rest(thing.rests, rng) @ shift(*-thing.centre)


def around(
    target: Thing,
    pose: np.ndarray,
    clutter: Sequence[Thing],
    eye: np.ndarray,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The target's `pose`, then a resting pose near it for each of the clutter.

    The clutter may hide parts of the target from `eye`, but not its centre.
    """
    poses, taken = [pose], [transform(pose, target.points[:300])[:, :2]]
    sight = cKDTree(np.linspace(eye, transform(pose, target.centre[None])[0], 60))
    for thing in clutter:
        for tries in range(10_000):
            pose = lying(thing, taken[0].mean(0) + rng.uniform(-0.3, 0.3, 2), rng)
            shadow = transform(pose, thing.points[:300])[:, :2]
            gaps = [cKDTree(other).query(shadow)[0].min() for other in taken]
            near = GAPS[0] < gaps[0] < GAPS[1] + tries / 2000
            in_sight = sight.query(transform(pose, thing.points[:300]))[0].min() > 0.03
            if near and in_sight and min(gaps) > 0.025 and shadow[:, 0].min() > 0.25:
                break
        poses.append(pose)
        taken.append(shadow)
    return poses
