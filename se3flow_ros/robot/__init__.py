"""The arm's interface, its kinematics and its paths. Imports no torch."""

import os

# MuJoCo picks its OpenGL back end on import, and its default needs a display.
os.environ.setdefault("MUJOCO_GL", "egl")
