"""Where things lie on the simulated table. Poses are `T_base_mesh`."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import make_pose, shift, transform
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import clear_of_table, close_hand
from se3flow_ros.objects.rests import random_rest
from se3flow_ros.sim.things import Thing

GAPS = (0.04, 0.1)
"""Metres between the target and each other thing, seen from above."""


def upright(thing: Thing, place: np.ndarray, yaw: float) -> np.ndarray:
    """Standing with the mesh's z up."""
    return make_pose(Rotation.from_euler("z", yaw).as_matrix(), place) @ shift(
        z=-thing.corners[:, 2].min()
    )


def graspable_rest(thing: Thing, place: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random rest in which the hand can come down on the thing; any rest if there is none."""
    model = thing.model
    for _ in range(50):
        rest = random_rest(model.rests.numpy(), rng)
        lying = Poses.from_numpy(rest, model.device)
        grasps, clear = clear_of_table(lying @ thing.pinches, 0.0)
        grasps = grasps[clear & (grasps.R[:, 2, 2] < -0.7)]
        if len(grasps) and close_hand(model, lying.inverse() @ grasps).holds.sum() >= 3:
            break
    return shift(*place) @ rest @ shift(*np.negative(model.centre))


def around(
    target: Thing, pose: np.ndarray, clutter: Sequence[Thing], rng: np.random.Generator
) -> list[np.ndarray]:
    """The target's `pose`, then a resting pose near it for each of the clutter."""
    poses, taken = (
        [pose],
        [transform(pose, target.model.points[:300].numpy() + target.model.centre)[:, :2]],
    )
    for thing in clutter:
        for tries in range(10_000):
            pose = shift(*(taken[0].mean(0) + rng.uniform(-0.3, 0.3, 2))) @ random_rest(
                thing.model.rests.numpy(), rng
            )
            shadow = transform(pose, thing.model.points[:300].numpy())[:, :2]
            gaps = [cKDTree(other).query(shadow)[0].min() for other in taken]
            if (
                GAPS[0] < gaps[0] < GAPS[1] + tries / 2000
                and min(gaps) > 0.025
                and shadow[:, 0].min() > 0.25
            ):
                break
        poses.append(pose @ shift(*np.negative(thing.model.centre)))
        taken.append(shadow)
    return poses
