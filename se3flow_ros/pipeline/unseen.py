"""Where something could stand without the camera having seen it. Imports no torch."""

from collections.abc import Callable

import numpy as np

PITCH = 0.02
"""Metres between columns, and between the heights at which each is looked through."""
TALLEST = 0.3
"""Metres that a thing is taken to stand where nothing has been seen."""
REACH = 1.0


class Unseen:
    """Things stand on the table, so none is taller than where its column was seen through."""

    def __init__(self, table_height: float) -> None:
        side = np.arange(-REACH, REACH, PITCH) + PITCH / 2
        places = np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
        self._places, self._table = places[np.linalg.norm(places, axis=1) < REACH], table_height
        self._levels = np.full(len(self._places), round(TALLEST / PITCH))
        """For each column, how many heights from the table up have not been seen through."""

    def update(self, seen_through: Callable[[np.ndarray], np.ndarray]) -> None:
        """Take in a frame, by its test of points (N, 3) in the base frame."""
        for level in range(self._levels.max()):
            open_ = np.flatnonzero(self._levels > level)
            heights = np.full(len(open_), self._table + (level + 1) * PITCH)
            clear = seen_through(np.column_stack([self._places[open_], heights]))
            self._levels[open_[clear]] = level

    @property
    def tops(self) -> np.ndarray:
        """(N, 3) the centre of the highest unseen cell of each column that has one."""
        hidden = self._levels > 0
        heights = self._table + (self._levels[hidden] + 0.5) * PITCH
        return np.column_stack([self._places[hidden], heights])
