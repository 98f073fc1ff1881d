"""Constant velocity, in a frame from which the camera's own motion has been removed."""

import numpy as np

from se3flow_ros.frames.poses import make_pose

CARRY = 0.9
"""Of the velocity, from one measurement to the next. Below 1, a spin that the camera cannot see
dies away."""
GAINS = np.repeat([0.3, 0.6], 3)
"""How fast the turn and the move follow their measurements, of which the turn is the noisier."""
LONGEST_COAST = 0.3
"""Seconds for which a velocity is believed."""
AT_REST = 0.012
"""Radians, or radii of the object, in a frame."""


class Motion:
    """Of the centred object. The velocity is a turn about fixed axes, then a move."""

    def __init__(self, pose: np.ndarray, stamp: float, radius: float) -> None:
        self.pose, self.stamp, self._radius = pose, stamp, radius
        self._velocity = np.zeros(6)
        self._pace = np.zeros(6)
        """The mean of the recent steps, in which noise cancels."""
        self.moving = False
        """Whether the recent steps lead anywhere."""

    def predict(self, stamp: float) -> np.ndarray:
        """(4, 4) at a later time."""
        if not self.moving:
            return self.pose
        turn, move = CARRY * self._velocity.reshape(2, 3) * min(stamp - self.stamp, LONGEST_COAST)
        x, y, z = turn.tolist()
        # Cayley's map, which for the turn of a frame is the exponential.
        skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        change = (skew + skew @ skew / 2) / (1 + (x * x + y * y + z * z) / 4)
        rotation = self.pose[:3, :3] + change @ self.pose[:3, :3]
        return make_pose(rotation, self.pose[:3, 3] + self._radius * move)

    def measure(self, pose: np.ndarray, stamp: float) -> None:
        """Take in the next pose."""
        turn = pose[:3, :3] @ self.pose[:3, :3].T
        # The sine stands in for the angle, which is small wherever a velocity means anything.
        sines = (turn - turn.T).take([7, 2, 3]) / 2
        step = np.concatenate([sines, (pose - self.pose)[:3, 3] / self._radius])
        self._pace += 0.4 * (step - self._pace)
        self.moving = bool(self._pace @ self._pace > AT_REST**2)
        if stamp > self.stamp:
            self._velocity += GAINS * (step / (stamp - self.stamp) - self._velocity)
        # Single precision would otherwise creep away from a rotation.
        R = pose[:3, :3]
        self.pose = make_pose(1.5 * R - 0.5 * R @ R.T @ R, pose[:3, 3])
        self.stamp = stamp

    def rest(self, stamp: float) -> None:
        """The object has not moved."""
        self.stamp, self._velocity, self._pace = stamp, np.zeros(6), np.zeros(6)
        self.moving = False
