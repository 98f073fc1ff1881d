"""Between ROS messages and the library's types."""

import array
import struct
from typing import Any

import numpy as np
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseArray,
    PoseStamped,
    Quaternion,
    TransformStamped,
    Vector3,
)
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from se3flow_ros import msg
from se3flow_ros.belief.belief import Belief, Mode
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import from_quaternion, make_pose, to_quaternion
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.tracking.report import Report
from se3flow_ros.views.view import View


def _fields(names: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=True))


def _values(names: str, message: Any) -> list[float]:
    return [getattr(message, name) for name in names]


def to_point(position: np.ndarray) -> Any:
    """A `Point`."""
    return Point(**_fields("xyz", position))


def to_poses(Ts: np.ndarray) -> list[Any]:
    """A `Pose` for each of (N, 4, 4)."""
    return [
        Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=i, y=j, z=k, w=w))
        for x, y, z, i, j, k, w in np.hstack(to_quaternion(Ts)).tolist()
    ]


def to_pose_array(header: Any, Ts: np.ndarray) -> bytes:
    """A serialised `PoseArray`. Making a message of each pose takes longer than tracking it."""
    # The poses are the message's last bytes, seven doubles each, after their count.
    one = serialize_message(PoseArray(header=header, poses=[Pose()]))
    count = len(serialize_message(PoseArray(header=header))) - 4
    order = "<" if one[1] & 1 else ">"
    values = np.hstack(to_quaternion(Ts)).astype(order + "f8").tobytes()
    return one[:count] + struct.pack(order + "I", len(Ts)) + one[count + 4 : -56] + values


def to_pose(T: np.ndarray) -> Any:
    """A `Pose`."""
    return to_poses(T[None])[0]


def from_pose(pose: Any) -> np.ndarray:
    """(4, 4)."""
    return from_quaternion(_values("xyz", pose.position), _values("xyzw", pose.orientation))


def to_transform(stamp: Any, parent: str, child: str, T_parent_child: np.ndarray) -> Any:
    """A `TransformStamped`."""
    position, xyzw = to_quaternion(T_parent_child)
    message = TransformStamped(header=Header(stamp=stamp, frame_id=parent), child_frame_id=child)
    message.transform.translation = Vector3(**_fields("xyz", position))
    message.transform.rotation = Quaternion(**_fields("xyzw", xyzw))
    return message


def to_mode(mode: Mode) -> Any:
    """Our `Mode` message."""
    message = msg.Mode(mass=mode.mass)
    message.pose.pose, message.pose.covariance = to_pose(mode.pose), mode.covariance.flatten()
    return message


def to_report(header: Any, name: str, report: Report) -> Any:
    """Our `Belief` message, in any state."""
    message = to_belief(header, name, report.belief) if report.belief else msg.Belief()
    message.header, message.object, message.state = header, name, int(report.state)
    message.reason, message.settled = report.reason, report.settled
    return message


def to_belief(header: Any, name: str, belief: Belief) -> Any:
    """Our `Belief` message, for an object that was found."""
    return msg.Belief(
        header=header,
        object=name,
        state=msg.Belief.TRACKING,
        settled=True,
        hypotheses=to_poses(belief.poses),
        weights=belief.weights.tolist(),
        modes=list(map(to_mode, belief.modes)),
        confidence=belief.confidence,
        blur=belief.blur,
        corners=[to_point(corner) for corner in belief.corners],
        symmetry=msg.Symmetry(
            description=belief.symmetry.describe(),
            turns=[
                pose.orientation for pose in to_poses(make_pose(belief.symmetry.turns, np.zeros(3)))
            ],
            axes=[Vector3(**_fields("xyz", axis)) for axis in belief.symmetry.axes],
            pivot=to_point(belief.symmetry.pivot),
        ),
    )


def from_belief(message: Any) -> Belief:
    """The reverse of `to_belief`."""
    weights = np.array(message.weights)
    whole = len(weights) == len(message.hypotheses) and message.modes and len(message.corners) == 8
    if not (whole and (weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise Se3FlowError("A belief needs a weight for each hypothesis, a mode and 8 corners.")
    return Belief(
        poses=np.array([from_pose(pose) for pose in message.hypotheses]),
        weights=weights / weights.sum(),
        modes=tuple(
            Mode(from_pose(mode.pose.pose), mode.mass, np.reshape(mode.pose.covariance, (6, 6)))
            for mode in message.modes
        ),
        confidence=message.confidence,
        blur=(float(message.blur[0]), float(message.blur[1])),
        corners=np.array([_values("xyz", corner) for corner in message.corners]),
        symmetry=Symmetry(
            np.array(
                [from_pose(Pose(orientation=turn))[:3, :3] for turn in message.symmetry.turns]
                or [np.eye(3)]
            ),
            np.reshape([_values("xyz", axis) for axis in message.symmetry.axes], (-1, 3)),
            np.array(_values("xyz", message.symmetry.pivot)),
        ),
    )


def to_view(header: Any, view: View) -> Any:
    """A `ViewCandidate`."""
    pose = PoseStamped(header=header, pose=to_pose(view.pose))
    return msg.ViewCandidate(pose=pose, expected_trace=view.expected_trace, travel=view.travel)


def from_view(message: Any) -> View:
    """The reverse of `to_view`."""
    return View(from_pose(message.pose.pose), message.expected_trace, message.travel)


def to_grasp(header: Any, grasp: Grasp) -> Any:
    """A `GraspCandidate`."""
    pose, pregrasp = (
        PoseStamped(header=header, pose=to_pose(T)) for T in (grasp.pose, grasp.pregrasp)
    )
    return msg.GraspCandidate(
        pose=pose, pregrasp=pregrasp, width=grasp.width, chance=grasp.chance, source=grasp.source
    )


def from_grasp(message: Any) -> Grasp:
    """The reverse of `to_grasp`."""
    return Grasp(from_pose(message.pose.pose), message.width, message.chance, message.source)


def to_cloud(header: Any, points: np.ndarray) -> Any:
    """A `PointCloud2` of (N, 3)."""
    fields = [
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
        for i, name in enumerate("xyz")
    ]
    cloud = PointCloud2(header=header, height=1, width=len(points), fields=fields, is_dense=True)
    cloud.point_step, cloud.row_step = 12, 12 * len(points)
    cloud.data = array.array("B", points.astype("<f4").tobytes())
    return cloud


def from_cloud(message: Any) -> np.ndarray:
    """The reverse of `to_cloud`."""
    return np.frombuffer(message.data, "<f4").reshape(-1, 3).astype(float)


def raise_unless_ok(outcome: Any) -> None:
    """Another node's error, as our own."""
    if outcome.code != msg.Outcome.OK:
        raise Se3FlowError(outcome.message, Code(outcome.code))
