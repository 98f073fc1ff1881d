"""The ChArUco board: its picture, and its corners in an image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.frame import Intrinsics

FEWEST_CORNERS = 10
DOTS_PER_INCH = 300


@dataclass(frozen=True)
class Corners:
    """What one image shows of the board."""

    points: np.ndarray
    """(N, 3) on the board, from its centre, for squares of the stated size."""
    pixels: np.ndarray
    """(N, 2)."""
    intrinsics: Intrinsics

    def pose(self) -> np.ndarray:
        """`T_camera_board`."""
        lens = np.array([*self.intrinsics.distortion, *[0.0] * 8][:8])
        _, turn, position = cv2.solvePnP(
            self.points, self.pixels, self.intrinsics.K, lens, flags=cv2.SOLVEPNP_IPPE
        )
        return np.block([[cv2.Rodrigues(turn)[0], position], [np.zeros(3), 1]])


@dataclass(frozen=True)
class Board:
    """The defaults fit A4 and Letter paper."""

    squares: tuple[int, int] = (9, 7)
    """Across and down."""
    square: float = 0.026
    """Metres. Calibration finds the true size, so a printer may scale it."""
    marker_share: float = 0.75
    """A marker's side over a square's."""
    dictionary: str = "DICT_4X4_50"

    def __post_init__(self) -> None:
        names = [name for name in dir(cv2.aruco) if name.startswith("DICT_")]
        if self.dictionary not in names:
            raise Se3FlowError(f"'{self.dictionary}' is not one of {', '.join(names)}.")
        if not (min(self.squares) >= 5 and 0.005 <= self.square <= 0.2):
            raise Se3FlowError("A board needs 5 squares or more each way, of 0.005 to 0.2 metres.")
        if not 0.3 < self.marker_share < 1:
            raise Se3FlowError("A marker's share of its square must be between 0.3 and 1.")
        if self.squares[0] * self.squares[1] // 2 > len(self._markers().bytesList):
            raise Se3FlowError(f"{self.dictionary} has too few markers for so many squares.")

    def picture(self, pixels: int) -> np.ndarray:
        """(H, W) uint8, with this many `pixels` to a square and a white rim of half a square."""
        size = tuple(pixels * (count + 1) for count in self.squares)
        return np.asarray(self._pattern().generateImage(size, marginSize=pixels // 2))

    def save(self, path: Path) -> None:
        """For printing."""
        pixels = 2 * round(self.square / 0.0254 * DOTS_PER_INCH / 2)
        Image.fromarray(self.picture(pixels) > 127).save(path, dpi=(DOTS_PER_INCH,) * 2)

    def find(self, colour: np.ndarray, intrinsics: Intrinsics) -> Corners | None:
        """None if too little of the board shows."""
        pattern = self._pattern()
        grey = cv2.cvtColor(np.ascontiguousarray(colour), cv2.COLOR_RGB2GRAY)
        pixels, numbers, _, _ = cv2.aruco.CharucoDetector(pattern).detectBoard(grey)
        if numbers is None or len(numbers) < FEWEST_CORNERS:
            return None
        points = np.asarray(pattern.getChessboardCorners(), float)
        points = (points - points.mean(0))[numbers.ravel()]
        if np.linalg.matrix_rank(points - points[0], self.square / 10) < 2:
            return None
        # Releases of OpenCV differ by half a pixel in where the detector puts a corner.
        ending = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 30, 0.005)
        pixels = cv2.cornerSubPix(grey, pixels.reshape(-1, 1, 2), (4, 4), (-1, -1), ending)
        return Corners(points, pixels.reshape(-1, 2).astype(float), intrinsics)

    def _markers(self) -> Any:
        return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, self.dictionary))

    def _pattern(self) -> Any:
        marker = self.square * self.marker_share
        return cv2.aruco.CharucoBoard(tuple(self.squares), self.square, marker, self._markers())
