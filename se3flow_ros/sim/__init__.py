"""A MuJoCo cell with a Panda, a wrist camera and a mug."""

import se3flow_ros.robot  # noqa: F401  Chooses the OpenGL back end before MuJoCo is imported.
