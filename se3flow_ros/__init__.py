"""Pose distributions, next best views and grasps from RGB-D frames."""

from pkgutil import extend_path
from typing import Any

# rosidl generates these three modules, maybe into another folder of this name.
msg: Any
srv: Any
action: Any
__path__ = extend_path(__path__, __name__)
