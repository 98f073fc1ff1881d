"""Beliefs, views and grasps as RViz markers."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.frames.poses import transform
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.nodes.messages import to_point, to_pose
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand
from se3flow_ros.views.view import View

MARKERS = "markers"
GHOSTS = 5


def _marker(
    header: Any, group: str, number: int, kind: int, size: float, rgba: tuple[float, ...]
) -> Any:
    r, g, b, a = map(float, rgba)
    scale, colour = Vector3(x=size, y=size, z=size), ColorRGBA(r=r, g=g, b=b, a=a)
    return Marker(header=header, ns=group, id=number, type=kind, scale=scale, color=colour)


def of_belief(header: Any, name: str, model: PreparedObject, belief: Belief | None) -> Any:
    """Ghosts of the object where its mass lies, each more solid with more of it."""
    markers = [
        Marker(header=header, ns=name, id=number, action=Marker.DELETE) for number in range(GHOSTS)
    ]
    if belief is not None:
        model = model.sized(belief.size)
        poses, masses = representatives(model, belief, GHOSTS, np.radians(15))
        corners = [to_point(corner) for corner in model.vertices.cpu().numpy()]
        triangles = [corners[index] for index in model.faces.flatten().tolist()]
        for number, (pose, mass) in enumerate(zip(poses.numpy(), masses.tolist(), strict=True)):
            markers[number] = _marker(
                header, name, number, Marker.TRIANGLE_LIST, 1.0, (1, 0.8, 0, 0.1 + 0.8 * mass)
            )
            markers[number].pose, markers[number].points = to_pose(pose), triangles
    return MarkerArray(markers=markers)


def of_views(header: Any, views: list[View]) -> Any:
    """Each view's line of sight: green where it leaves the least trace, red the most."""
    marker = _marker(header, "/views", 0, Marker.LINE_LIST, 0.005, (1, 1, 1, 1))
    worst = max(view.expected_trace for view in views) + 1e-9
    for rank, view in enumerate(views):
        share = (view.expected_trace / worst) ** 0.5
        ends = transform(view.pose, np.array([[0, 0, 0], [0, 0, 0.05 if rank else 0.15]]))
        marker.points.extend(map(to_point, ends))
        marker.colors.extend([ColorRGBA(r=share, g=1 - share, a=1.0)] * 2)
    return MarkerArray(markers=[marker])


def of_grasp(header: Any, grasp: Grasp) -> Any:
    """The open hand, and the line of its approach."""
    marker = _marker(header, "/grasp", 0, Marker.LINE_LIST, 0.005, (0.1, 0.6, 1, 1))
    marker.pose, marker.points = to_pose(grasp.pose), [to_point(end) for end in hand.SKETCH]
    return MarkerArray(markers=[marker])
