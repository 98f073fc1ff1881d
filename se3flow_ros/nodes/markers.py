"""Views, grasps and paths as RViz markers. Imports no torch."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from se3flow_ros.frames.poses import transform
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.nodes.messages import to_point, to_pose
from se3flow_ros.robot import hand, kinematics
from se3flow_ros.robot.motion import Route, sample_path
from se3flow_ros.robot.panda import Links
from se3flow_ros.views.view import View

MARKERS = "markers"


def make_marker(
    header: Any, group: str, number: int, kind: int, size: float, rgba: tuple[float, ...]
) -> Any:
    """An empty marker of one size and colour."""
    r, g, b, a = map(float, rgba)
    scale, colour = Vector3(x=size, y=size, z=size), ColorRGBA(r=r, g=g, b=b, a=a)
    return Marker(header=header, ns=group, id=number, type=kind, scale=scale, color=colour)


def of_views(header: Any, views: list[View]) -> Any:
    """Each view's line of sight: green where it leaves the least trace, red the most."""
    marker = make_marker(header, "/views", 0, Marker.LINE_LIST, 0.005, (1, 1, 1, 1))
    worst = max(view.expected_trace for view in views) + 1e-9
    for rank, view in enumerate(views):
        share = (view.expected_trace / worst) ** 0.5
        ends = transform(view.pose, np.array([[0, 0, 0], [0, 0, 0.05 if rank else 0.15]]))
        marker.points.extend(map(to_point, ends))
        marker.colors.extend([ColorRGBA(r=share, g=1 - share, a=1.0)] * 2)
    return MarkerArray(markers=[marker])


def of_grasp(header: Any, grasp: Grasp) -> Any:
    """The open hand, and the line of its approach."""
    marker = make_marker(header, "/grasp", 0, Marker.LINE_LIST, 0.005, (0.1, 0.6, 1, 1))
    marker.pose, marker.points = to_pose(grasp.pose), [to_point(end) for end in hand.SKETCH]
    return MarkerArray(markers=[marker])


def of_route(header: Any, route: Route) -> Any:
    """The line that the fingertips will draw, and the arm wherever it will come to rest."""
    line = make_marker(header, "/plan", 0, Marker.LINE_STRIP, 0.004, (1, 0.3, 0.8, 1))
    postures = np.vstack([sample_path(path, 0.03) for path in route])
    line.points = [to_point(kinematics.forward(joints)[:3, 3]) for joints in postures]
    arms, links = (
        make_marker(header, "/plan", 1, Marker.LINE_LIST, 0.01, (1, 0.3, 0.8, 0.4)),
        Links(),
    )
    for path in route:
        bones = links.skeleton(path[-1]).repeat(2, 0)[1:-1]
        arms.points.extend(map(to_point, bones))
        arms.points.extend(map(to_point, transform(kinematics.forward(path[-1]), hand.SKETCH)))
    return MarkerArray(markers=[line, arms])
