"""The Franka Hand's dimensions, in the grasp frame.

That frame is `panda_hand_tcp`: between the fingertips, z along the approach, y along the
fingers' travel. Figures are from franka_description, in metres.
"""

import numpy as np

TCP_OFFSET = 0.1034
"""From `panda_hand` to the grasp frame, along z."""
MAX_WIDTH = 0.08
EMPTY_WIDTH = 0.001
"""Fingers that are closer than this hold nothing."""
FINGER_SPEED = 0.05
PAD_HALF_SIZE = 0.009
FINGER_HALF_WIDTH = 0.011
FINGER_THICKNESS = 0.026
FINGER_RECESS = 0.011
"""How far a finger's inner face steps back above the pad."""
PALM_DISTANCE = 0.037
PALM_HALF_SIZE = (0.032, 0.104)

CAMERA_CENTRE = (0.06, 0.0, 0.03 - TCP_OFFSET)
"""The ZED Mini's body, on the usual bracket in front of the hand."""
CAMERA_HALF_SIZE = (0.016, 0.063, 0.014)

_LEFT, _RIGHT = ([(0, y, 0), (0, y, -PALM_DISTANCE)] for y in (-MAX_WIDTH / 2, MAX_WIDTH / 2))
SKETCH = np.array([*_LEFT, *_RIGHT, _LEFT[1], _RIGHT[1], (0, 0, -PALM_DISTANCE), (0, 0, -0.11)])
"""The ends, in pairs, of lines that show the open hand and its approach."""
