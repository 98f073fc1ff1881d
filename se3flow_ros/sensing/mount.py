"""The camera's mount and latency, from views of a board that lies still."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import invert, make_pose, transform
from se3flow_ros.sensing.board import Corners

FEWEST_VIEWS = 5
LEAST_TURN_DEG = 4.0
"""The spread of the hand's rotations about the second of their main axes."""
WORST_RESIDUAL_PX = 8.0
ARM_ERROR, ARM_ERROR_DEG = 0.001, 0.1
"""What the arm's own kinematics are taken to add, away from the poses of the calibration."""
SLIP = [0.001] * 3 + [0.0005] * 3
"""Radians and metres by which each pose of the arm is taken to be off."""
CORNER_ERROR_PX = 0.3
DELAYS = np.arange(-0.2, 0.4501, 0.005)

Sight = tuple[np.ndarray, Corners]
"""`T_base_tcp`, and what the camera saw from there."""


@dataclass(frozen=True)
class Mount:
    """A solution."""

    T_tcp_camera: np.ndarray
    T_base_board: np.ndarray
    scale: float
    """The board's true size over its stated one."""

    def misses(self, sights: Sequence[Sight]) -> np.ndarray:
        """(N, 2) pixels from each corner to where it should be."""
        rows = []
        for hand, seen in sights:
            T_camera_board = invert(hand @ self.T_tcp_camera) @ self.T_base_board
            rays = transform(T_camera_board, self.scale * seen.points) @ seen.intrinsics.K.T
            rows.append(seen.intrinsics.distort(rays[:, :2] / rays[:, 2:]) - seen.pixels)
        return np.vstack(rows)

    def residual(self, sights: Sequence[Sight]) -> float:
        """The root mean square miss, in pixels."""
        return float(np.sqrt(np.square(self.misses(sights)).sum(1).mean()))


def solve(sights: Sequence[Sight]) -> Mount:
    """Refuses views that do not determine a mount, or that contradict each other."""
    if len(sights) < FEWEST_VIEWS:
        raise Se3FlowError(
            f"Only {len(sights)} views show the board, and {FEWEST_VIEWS} are needed. Start with "
            "it in the middle of the image, about 35 cm away, and the arm far from its limits."
        )
    hands = np.array([hand for hand, _ in sights])
    turns = Rotation.from_matrix(hands[:, :3, :3])
    spreads = np.linalg.svd((turns.mean().inv() * turns).as_rotvec(degrees=True))[1]
    if (spread := spreads[1] / len(hands) ** 0.5) < LEAST_TURN_DEG:
        raise Se3FlowError(
            f"The hand turned too little: {spread:.1f}° about its second axis, where "
            f"{LEAST_TURN_DEG:.0f}° are needed. Tilt it both ways between the views."
        )
    boards = np.array([seen.pose() for _, seen in sights])
    R, t = cv2.calibrateHandEye(
        *(list(T[:, :3, part]) for T in (hands, boards) for part in (slice(3), 3)),
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    start = make_pose(R, t.ravel())
    mount = _refine(Mount(start, hands[0] @ start @ boards[0], 1.0), sights)
    if not (residual := mount.residual(sights)) < WORST_RESIDUAL_PX:
        raise Se3FlowError(
            f"No mount explains the views: the corners miss by {residual:.0f} pixels. The board "
            "must lie still, the camera must be tight on the hand, and its info must be right."
        )
    return mount


def errors(mount: Mount, sights: Sequence[Sight]) -> tuple[float, float]:
    """Metres and degrees by which the mount may be off, from leaving out each view in turn."""
    others = [_refine(mount, [*sights[:i], *sights[i + 1 :]]) for i in range(len(sights))]
    changes = invert(mount.T_tcp_camera) @ np.array([one.T_tcp_camera for one in others])
    move, turn = (
        np.sqrt((len(sights) - 1) * values.var(0).sum())
        for values in (
            changes[:, :3, 3],
            Rotation.from_matrix(changes[:, :3, :3]).as_rotvec(degrees=True),
        )
    )
    return float(np.hypot(move, ARM_ERROR)), float(np.hypot(turn, ARM_ERROR_DEG))


def latency(
    mount: Mount, moving: Sequence[tuple[float, Corners]], hand: Callable[[float], np.ndarray]
) -> float:
    """Seconds before their stamps at which the `hand` was where the `moving` images were taken."""
    costs = [
        np.mean([mount.residual([(hand(stamp - delay), seen)]) for stamp, seen in moving])
        for delay in DELAYS
    ]
    return round(float(DELAYS[np.argmin(costs)]), 3) + 0.0


def _refine(start: Mount, sights: Sequence[Sight]) -> Mount:
    def moved(x: np.ndarray) -> Mount:
        mount, board = start.T_tcp_camera @ _twist(x[:6]), start.T_base_board @ _twist(x[6:12])
        return Mount(mount, board, start.scale * float(np.exp(x[12])))

    def misses(x: np.ndarray) -> np.ndarray:
        mount = moved(x)
        return np.concatenate([W @ mount.misses([sight]).ravel() for W, sight in weighted])

    if not np.isfinite(start.T_tcp_camera).all():
        return start
    weighted = [(_whitening(start, sight), sight) for sight in sights]
    return moved(least_squares(misses, np.zeros(13), ftol=1e-5, x_scale="jac").x)


def _whitening(mount: Mount, sight: Sight) -> np.ndarray:
    """All of a view's corners miss when the arm is not quite where it says. That counts once."""
    (hand, seen), here = sight, mount.misses([sight])
    slips = [mount.misses([(hand @ _twist(slip), seen)]) - here for slip in np.diag(SLIP)]
    ways, sizes, _ = np.linalg.svd(np.reshape(slips, (6, -1)).T / CORNER_ERROR_PX, False)
    return np.asarray(np.eye(len(ways)) - ways * (1 - 1 / np.hypot(1, sizes)) @ ways.T)


def _twist(x: np.ndarray) -> np.ndarray:
    return make_pose(cv2.Rodrigues(x[:3])[0], x[3:])
