"""The planners' questions, asked of a cell."""

import numpy as np

from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.grasping.planner import GraspPlanner
from se3flow_ros.pipeline.cell import Cell
from se3flow_ros.views.planner import ViewPlanner
from se3flow_ros.views.view import View

LIKELY = 0.7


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
    """Grasps that the arm reaches and can lift from, the likeliest first.

    Raises with `Code.UNSEEN` when only unseen space stands in the way of a likely one.
    """

    def plan(cell: Cell) -> list[Grasp] | Se3FlowError:
        def reachable(grasp: Grasp) -> bool:
            return cell.can_grasp(name, grasp, lift)

        try:
            return planner.plan(belief, reachable, cell.table_height, cell.obstacles)
        except Se3FlowError as error:
            return error

    def likely(answer: list[Grasp] | Se3FlowError) -> bool:
        return isinstance(answer, list) and answer[0].chance >= LIKELY

    answer = plan(cell)
    if not likely(answer) and len(cell.unseen) and likely(plan(cell.trusting())):
        raise Se3FlowError(
            "Every likely grasp passes through space beside the object that the camera has not "
            "seen. Take a view of that side.",
            Code.UNSEEN,
        )
    if isinstance(answer, Se3FlowError):
        raise answer
    return answer
