"""The planners' questions, asked of a cell."""

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.grasping.planner import GraspPlanner
from se3flow_ros.pipeline.cell import Cell
from se3flow_ros.views.planner import ViewPlanner
from se3flow_ros.views.view import View


def views_in(
    cell: Cell, planner: ViewPlanner, belief: Belief, T_tcp_camera: np.ndarray
) -> list[View]:
    """Views that the arm reaches, the best first."""
    return planner.rank(
        belief, lambda pose: cell.travel_to_view(pose, T_tcp_camera), cell.obstacles
    )


def grasps_in(
    cell: Cell, planner: GraspPlanner, name: str, belief: Belief, lift: float
) -> list[Grasp]:
    """Grasps that the arm reaches and can lift from, the likeliest first."""
    return planner.plan(
        belief, lambda grasp: cell.can_grasp(name, grasp, lift), cell.table_height, cell.obstacles
    )
