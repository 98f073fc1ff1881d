"""Paths around obstacles, from OMPL."""

from collections.abc import Callable

import numpy as np
from ompl import base, geometric, util

from se3flow_ros.robot.kinematics import LIMIT_MARGIN
from se3flow_ros.robot.limits import Limits

SECONDS = 2.0


def detour(
    start: np.ndarray,
    goal: np.ndarray,
    is_free: Callable[[np.ndarray], bool],
    step: float,
    limits: Limits,
) -> np.ndarray | None:
    """Waypoints (N, 7) by RRT-Connect, checked every `step` radians; None if it finds none."""
    util.setLogLevel(util.LOG_NONE)
    space, bounds = base.RealVectorStateSpace(7), base.RealVectorBounds(7)
    for joint in range(7):
        bounds.setLow(joint, min(limits.lower[joint] + LIMIT_MARGIN, start[joint]))
        bounds.setHigh(joint, max(limits.upper[joint] - LIMIT_MARGIN, start[joint]))
    space.setBounds(bounds)
    space.setLongestValidSegmentFraction(step / space.getMaximumExtent())

    def joints(state: base.State) -> np.ndarray:
        return np.array([state[joint] for joint in range(7)])

    setup, ends = geometric.SimpleSetup(space), [space.allocState(), space.allocState()]
    for state, posture in zip(ends, (start, goal), strict=True):
        for joint, angle in enumerate(posture):
            state[joint] = angle
    setup.setStateValidityChecker(lambda state: is_free(joints(state)))
    setup.setStartAndGoalStates(*ends)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.solve(SECONDS)
    if not setup.haveExactSolutionPath():
        return None
    path = setup.getSolutionPath()
    setup.getPathSimplifier().reduceVertices(path)
    return np.array([joints(path.getState(index)) for index in range(path.getStateCount())])
