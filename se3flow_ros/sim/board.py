"""The calibration board, as a thing for the simulated table."""

import numpy as np
import trimesh

from se3flow_ros.sensing.board import Board
from se3flow_ros.sim.things import Skin, Thing

PIXELS = 96
"""To a square."""


def board_thing(board: Board = Board()) -> Thing:
    """A square plate with the board on top."""
    picture = board.picture(PIXELS)
    size = max(picture.shape)
    texture = np.pad(picture, [((size - n) // 2,) * 2 for n in picture.shape], constant_values=255)
    side = size / PIXELS * board.square
    plate = trimesh.creation.box([side, side, 0.005])
    uv = 0.5 + plate.triangles[..., :2] / side * [1, -1]
    skin = Skin(plate.triangles, uv, np.dstack([texture] * 3))
    # Only the middle counts as the thing, so that the arm starts as near as to a mug.
    points = trimesh.sample.sample_surface(plate, 3000, seed=0)[0] * [0.5, 0.5, 1]
    return Thing(
        [np.array(plate.vertices)], points, np.zeros(3), np.array([[0, 0, 1, 0.0025]]), skin
    )
