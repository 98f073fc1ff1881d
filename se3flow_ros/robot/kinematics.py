"""The Panda's and the FR3's kinematics, from frankik. Poses are `T_base_tcp`."""

from collections.abc import Iterator

import frankik
import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import from_quaternion, interpolate
from se3flow_ros.robot.hand import TCP_OFFSET
from se3flow_ros.robot.limits import FR3, PANDA, Limits

T_TCP_FLANGE = from_quaternion([0, 0, -TCP_OFFSET], [0, 0, np.sin(np.pi / 8), np.cos(np.pi / 8)])
LIMIT_MARGIN = 0.05
_NUDGE = 1e-7
_NUDGES = _NUDGE * np.eye(7)


def forward(joints: np.ndarray) -> np.ndarray:
    """The grasp frame's pose at these (7,) angles."""
    return np.array(frankik.fk(joints))


def solutions(
    T_base_tcp: np.ndarray, near: np.ndarray, limits: Limits = PANDA
) -> Iterator[np.ndarray]:
    """Ways (7,) to reach a pose, over a sweep of the last joint, the nearest to `near` first."""
    low, high = limits.lower + LIMIT_MARGIN, limits.upper - LIMIT_MARGIN
    lasts = np.linspace(low[6], high[6], 64)
    # frankik's inverse takes the flange's pose, though its forward gives the grasp frame's.
    flange = T_base_tcp @ T_TCP_FLANGE
    found = np.vstack([frankik.ik_full(flange, near, last, limits is FR3) for last in lasts])
    found = found[((found >= low) & (found <= high)).all(-1)]
    found = found[np.linalg.norm(found - near, axis=1).argsort()]
    # The closed form loses its accuracy near a singularity.
    return (joints for joints in found if np.abs(forward(joints) - T_base_tcp).max() < 1e-3)


def straight_line(
    start: np.ndarray, T_base_goal: np.ndarray, limits: Limits = PANDA
) -> np.ndarray | None:
    """Joint angles (N, 7) that take the hand straight from `start` to the goal, if any do."""
    T_base_start = forward(start)
    turn = Rotation.from_matrix(T_base_start[:3, :3].T @ T_base_goal[:3, :3]).magnitude()
    length = float(np.linalg.norm(T_base_goal[:3, 3] - T_base_start[:3, 3]))
    steps = 2 + int(max(length / 0.01, turn / 0.03))
    path = [start]
    for target in interpolate(T_base_start, T_base_goal, np.linspace(0, 1, steps)[1:]):
        joints = _step(path[-1], target, limits)
        if joints is None or np.linalg.norm(joints - path[-1]) > 0.2:
            return None
        path.append(joints)
    return np.array(path)


def _step(start: np.ndarray, T_base_tcp: np.ndarray, limits: Limits) -> np.ndarray | None:
    """The least change that reaches a nearby pose, by Newton's method.

    The closed form has no solution near a straight wrist, which is how a hand comes from above.
    """
    low = np.minimum(limits.lower + LIMIT_MARGIN / 2, start)
    high = np.maximum(limits.upper - LIMIT_MARGIN / 2, start)
    joints = start
    for _ in range(6):
        here = frankik.fk(joints)
        if np.abs(miss := (T_base_tcp - here)[:3].ravel()).max() < 2e-5:
            return joints
        slopes = (np.array([frankik.fk(one) for one in joints + _NUDGES]) - here)[:, :3] / _NUDGE
        slopes = slopes.reshape(7, 12)
        # A joint at its limit leaves the work to the other six.
        damping = np.where((joints > low) & (joints < high) | (joints is start), 1e-6, 1e3)
        change = np.linalg.solve(slopes @ slopes.T + np.diag(damping), slopes @ miss)
        joints = (joints + change).clip(low, high)
    return None
