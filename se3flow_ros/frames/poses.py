"""4x4 transforms. `T_a_b` maps points in frame b to frame a; quaternions are xyzw."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Se3FlowError


def make_pose(rotation: ArrayLike, position: ArrayLike) -> np.ndarray:
    """(..., 4, 4) from rotations (..., 3, 3) and positions (..., 3)."""
    T = np.zeros((*np.shape(rotation)[:-2], 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = rotation, position, 1
    return T


def shift(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> np.ndarray:
    """A pure translation."""
    return make_pose(np.eye(3), [x, y, z])


def invert(T_a_b: np.ndarray) -> np.ndarray:
    """`T_b_a`, for any batch shape."""
    R = np.swapaxes(T_a_b[..., :3, :3], -1, -2)
    return make_pose(R, -(R @ T_a_b[..., :3, 3:])[..., 0])


def transform(T_a_b: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Points (N, 3) through transforms (..., 4, 4), as (..., N, 3)."""
    return points_b @ np.swapaxes(T_a_b[..., :3, :3], -1, -2) + T_a_b[..., None, :3, 3]


def from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> np.ndarray:
    """The transform that rotates by `xyzw` and then moves by `position`."""
    if not (np.isfinite(np.r_[position, xyzw]).all() and np.linalg.norm(np.asarray(xyzw)) > 1e-6):
        raise Se3FlowError("A pose needs finite numbers and a quaternion that is not all zeros.")
    return make_pose(Rotation.from_quat(xyzw).as_matrix(), position)


def to_quaternion(T: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Position and xyzw quaternion."""
    R = T[..., :3, :3]
    # This mends single precision's rounding, for which SciPy would take each matrix apart.
    R = 1.5 * R - 0.5 * R @ np.swapaxes(R, -1, -2) @ R
    return T[..., :3, 3], Rotation.from_matrix(R).as_quat()


def interpolate(start: np.ndarray, end: np.ndarray, share: ArrayLike) -> np.ndarray:
    """(..., 4, 4) at shares (...) of the shortest turn and the straight line."""
    share = np.asarray(share)[..., None]
    turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
    rotation = start[:3, :3] @ Rotation.from_rotvec(share * turn).as_matrix()
    return make_pose(rotation, start[:3, 3] + share * (end[:3, 3] - start[:3, 3]))


def orbit(target: np.ndarray, distance: float, azimuth: float, elevation: float) -> np.ndarray:
    """An upright optical frame (z forward, y down) that looks at `target` in a z-up world."""
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0.0])
    outward = np.array([np.cos(azimuth), np.sin(azimuth), 0.0]) * np.cos(elevation)
    outward[2] = np.sin(elevation)
    rotation = np.column_stack([right, np.cross(-outward, right), -outward])
    return make_pose(rotation, target + distance * outward)
