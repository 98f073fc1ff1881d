"""The Panda's closed-form kinematics, from frankik. Poses are `T_base_tcp`."""

from collections.abc import Iterator

import frankik
import numpy as np

from se3flow_ros.frames.poses import from_quaternion, interpolate
from se3flow_ros.robot.hand import TCP_OFFSET

T_TCP_FLANGE = from_quaternion([0, 0, -TCP_OFFSET], [0, 0, np.sin(np.pi / 8), np.cos(np.pi / 8)])
LIMIT_MARGIN = 0.05
LOWER = np.array(frankik.q_min_panda) + LIMIT_MARGIN
UPPER = np.array(frankik.q_max_panda) - LIMIT_MARGIN


def forward(joints: np.ndarray) -> np.ndarray:
    """The grasp frame's pose at these (7,) angles."""
    return np.array(frankik.fk(joints))


def solutions(T_base_tcp: np.ndarray, near: np.ndarray) -> Iterator[np.ndarray]:
    """Ways (7,) to reach a pose, over a sweep of the last joint, the nearest to `near` first."""
    return _solve(T_base_tcp, near, np.linspace(LOWER[6], UPPER[6], 64), slack=0.0)


def straight_line(start: np.ndarray, T_base_goal: np.ndarray) -> np.ndarray | None:
    """Joint angles (N, 7) that take the hand straight from `start` to the goal, if any do."""
    T_base_start = forward(start)
    steps = 2 + int(np.linalg.norm(T_base_goal[:3, 3] - T_base_start[:3, 3]) / 0.01)
    path = [start]
    for target in interpolate(T_base_start, T_base_goal, np.linspace(0, 1, steps)[1:]):
        lasts = path[-1][6] + np.array([0.0, -0.04, -0.01, 0.01, 0.04])
        found = next(_solve(target, path[-1], lasts, slack=LIMIT_MARGIN / 2), None)
        if found is None or np.linalg.norm(found - path[-1]) > 0.2:
            return None
        path.append(found)
    return np.array(path)


def _solve(
    T_base_tcp: np.ndarray, near: np.ndarray, lasts: np.ndarray, slack: float
) -> Iterator[np.ndarray]:
    """The solutions within the limits for these angles of the last joint, the nearest first."""
    # frankik's inverse takes the flange's pose, though its forward gives the grasp frame's.
    flange = T_base_tcp @ T_TCP_FLANGE
    found = np.vstack([frankik.ik_full(flange, near, last, False) for last in lasts])
    found = found[((found >= LOWER - slack) & (found <= UPPER + slack)).all(-1)]
    found = found[np.linalg.norm(found - near, axis=1).argsort()]
    # The closed form loses its accuracy near a singularity.
    return (joints for joints in found if np.abs(forward(joints) - T_base_tcp).max() < 1e-3)
