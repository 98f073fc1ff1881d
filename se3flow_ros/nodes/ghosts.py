"""A belief as RViz markers."""

from typing import Any

import numpy as np
from visualization_msgs.msg import Marker, MarkerArray

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.nodes.markers import make_marker
from se3flow_ros.nodes.messages import to_point, to_pose
from se3flow_ros.objects.prepared import PreparedObject

GHOSTS = 5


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
            markers[number] = make_marker(
                header, name, number, Marker.TRIANGLE_LIST, 1.0, (1, 0.8, 0, 0.1 + 0.8 * mass)
            )
            markers[number].pose, markers[number].points = to_pose(pose), triangles
    return MarkerArray(markers=markers)
