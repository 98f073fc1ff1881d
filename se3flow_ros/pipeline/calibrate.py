"""Hand-eye calibration: which views to take, and what they give. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import invert, make_pose, shift
from se3flow_ros.sensing import mount
from se3flow_ros.sensing.board import Board, Corners
from se3flow_ros.sensing.frame import Intrinsics

REST_SECONDS = 0.5
STILL = 0.0005
"""Metres, and radians."""
NEAREST = 0.28
"""Metres from the board; the ZED Mini blurs below that."""
PATIENCE = 10.0
"""Seconds in which the arm must come to rest."""
VIEWS = 12
GUIDED_VIEWS = 15
MOST_MOVING = 60
WORST_ERROR, WORST_ERROR_DEG = 0.01, 1.5
NUDGES = [
    ([12, 0, 0], [0.03, 0, 0]),
    ([0, 12, 0], [0, 0.03, -0.03]),
    ([-12, 0, 0], [-0.03, 0, 0]),
    ([0, -12, 0], [0, -0.03, -0.03]),
    ([0, 0, 15], [0, 0, -0.05]),
]
"""Turns in degrees and moves of the hand that keep the board in view, however the camera sits."""


class Station(Protocol):
    """An arm with a wrist camera."""

    def picture(self) -> tuple[float, np.ndarray, Intrinsics]:
        """The next colour image with its stamp. `hand` knows of the moments around that."""
        ...

    def hand(self, stamp: float) -> np.ndarray:
        """`T_base_tcp`."""
        ...

    def move(self, T_base_tcp: np.ndarray) -> Callable[[], bool]:
        """Begin a straight move. The result tells whether it still runs, or raises its error."""
        ...


@dataclass(frozen=True)
class Calibration:
    """A result."""

    T_tcp_camera: np.ndarray
    error: float
    error_deg: float
    residual_px: float
    latency: float | None
    """None if the board was never seen in motion."""
    square: float
    """The measured side of a square."""
    views: int


class Calibrator:
    """Call `drive` or `follow`, then `result`."""

    def __init__(self, station: Station, board: Board, say: Callable[[str], None]) -> None:
        self._station, self._board, self._say = station, board, say
        self._sights: list[mount.Sight] = []
        self._moving: list[tuple[float, Corners]] = []

    def drive(self) -> None:
        """Have the arm take the views and come back. It starts with the board in view."""
        if not self._rest():
            raise Se3FlowError(
                "The camera does not see the board. Guide the hand until it is in the middle of "
                "the image, about 35 cm away. For a board of your own, give its layout."
            )
        origin = self._sights[0][0]
        for turn, move in NUDGES:
            self._visit(origin @ _pose(turn, move))
        rough = mount.solve(self._sights)
        camera, centre = origin @ rough.T_tcp_camera, rough.T_base_board[:3, 3]
        ahead = (invert(camera) @ [*centre, 1])[:3]
        aimed = camera[:3, :3] @ Rotation.align_vectors(ahead, [0, 0, 1])[0].as_matrix()
        distance = max(float(np.linalg.norm(ahead)), NEAREST)
        for number, angle in enumerate(np.linspace(0, 2 * np.pi, VIEWS, endpoint=False)):
            tilt = _pose([22 * np.cos(angle), 22 * np.sin(angle), 0])
            roll = _pose([0, 0, 25 * np.sin(2 * angle)])
            # Only a change of distance tells the board's size from the camera's place.
            back = shift(z=-distance * (1 + 0.35 * (number % 2)))
            self._visit(make_pose(aimed, centre) @ tilt @ roll @ back @ invert(rough.T_tcp_camera))
        self._visit(origin)

    def follow(self) -> None:
        """Take a view wherever the user lets the arm rest in a new pose. It commands nothing."""
        self._say(
            f"Guide the hand to {GUIDED_VIEWS} views of the board, tilted every way, and let go."
        )
        while len(self._sights) < GUIDED_VIEWS:
            sight = self._look()[1]
            if sight and all(np.abs(sight[0] - hand).max() > 0.1 for hand, _ in self._sights):
                self._keep(sight)

    def result(self) -> Calibration:
        """Refuses one that is too uncertain to grasp by."""
        found = mount.solve(self._sights)
        error, error_deg = mount.errors(found, self._sights)
        if error > WORST_ERROR or error_deg > WORST_ERROR_DEG:
            raise Se3FlowError(
                f"The views leave the mount uncertain by {1000 * error:.0f} mm and "
                f"{error_deg:.1f}°. Use a flat, well lit board, and give the arm room to tilt."
            )
        moving = self._moving[:: 1 + len(self._moving) // MOST_MOVING]
        return Calibration(
            found.T_tcp_camera,
            error,
            error_deg,
            found.residual(self._sights),
            mount.latency(found, moving, self._station.hand) if moving else None,
            found.scale * self._board.square,
            len(self._sights),
        )

    def _visit(self, T_base_tcp: np.ndarray) -> None:
        try:
            running = self._station.move(T_base_tcp)
            while running():
                self._look()
        except Se3FlowError as error:
            if error.code != Code.UNREACHABLE:
                raise
            self._say(f"Left out a view. {error}")
        else:
            self._rest(T_base_tcp)

    def _rest(self, place: np.ndarray | None = None) -> bool:
        """Keep the view once the arm stands still, at `place` if given."""
        first = None
        while True:
            stamp, sight, rested = self._look()
            first = first or stamp
            if rested and (place is None or np.abs(self._station.hand(stamp) - place).max() < 0.02):
                if sight:
                    self._keep(sight)
                return bool(sight)
            if stamp - first > PATIENCE:
                raise Se3FlowError("The arm does not come to rest.", Code.NOT_READY)

    def _look(self) -> tuple[float, mount.Sight | None, bool]:
        """The next image's stamp, its sight if it is one from rest, and whether the arm rested."""
        stamp, colour, intrinsics = self._station.picture()
        hands = np.array([self._station.hand(stamp - ago) for ago in (0, 0.2, REST_SECONDS)])
        rested, seen = (
            bool(np.ptp(hands, axis=0).max() < STILL),
            self._board.find(colour, intrinsics),
        )
        if seen and np.ptp(hands, axis=0).max() > 20 * STILL:
            self._moving.append((stamp, seen))
        return stamp, (hands[0], seen) if seen and rested else None, rested

    def _keep(self, sight: mount.Sight) -> None:
        self._sights.append(sight)
        self._say(f"View {len(self._sights)}: {len(sight[1].points)} corners.")


def _pose(turn_deg: list[float] | list[int], move: object = (0, 0, 0)) -> np.ndarray:
    return make_pose(Rotation.from_rotvec(turn_deg, degrees=True).as_matrix(), np.array(move))
