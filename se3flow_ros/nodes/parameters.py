"""ROS parameters from config dataclasses, which alone hold their defaults and meanings."""

import ast
import inspect
import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, TypeVar

from se3flow_ros.errors import Se3FlowError, nearest

Config = TypeVar("Config", bound=Any)
GROUPS = (
    *("compute", "camera", "zed", "hand_eye", "mask", "sam2", "pose", "estimate", "track"),
    *("fusion", "cell", "view", "grasp", "arm", "franka", "pick", "sim"),
)
OF_ROS = ("use_sim_time", "qos_overrides", "start_type_description_service")


@dataclass(frozen=True)
class ComputeConfig:
    """Where the networks run."""

    device: str = "auto"
    """A torch device; `auto` is CUDA where there is one."""


@dataclass(frozen=True)
class HandEyeConfig:
    """Where the camera is."""

    file: str = ""
    """From `se3flow calibrate`. The pose node publishes it, and takes its errors for `fusion`'s.
    Without one, the transform has to be on /tf."""


def meanings(config: type[Any]) -> dict[str, str]:
    """The docstring under each field."""
    [definition] = ast.parse(inspect.getsource(config)).body
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in pairwise(getattr(definition, "body", []))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def strangers(names: Iterable[str]) -> list[str]:
    """The parameters that are in none of our groups. A misspelt group is refused."""
    others = [name for name in names if name.partition(".")[0] not in (*GROUPS, *OF_ROS)]
    for name in others:
        group, dot, rest = name.partition(".")
        if meant := nearest(group, GROUPS if dot else OF_ROS, 0.7):
            raise Se3FlowError(f"There is no parameter {name}. Is {meant}{dot}{rest} meant?")
    return others


def from_values(group: str, config: type[Config], values: dict[str, Any]) -> Config:
    """The config with these values, each of which must suit its field."""
    defaults = {field.name: field.default for field in fields(config)}
    for name in values.keys() - defaults.keys():
        meant = nearest(name, defaults)
        raise Se3FlowError(f"There is no parameter {group}.{name}. Is {group}.{meant} meant?")
    return config(**{k: _like(defaults[k], value, f"{group}.{k}") for k, value in values.items()})


def _like(default: Any, value: Any, name: str) -> Any:
    if isinstance(default, tuple):
        # ROS has no empty lists, so `[""]` stands for one.
        items = [value] if isinstance(value, str | int | float) else value or []
        return tuple(
            _like(default[0] if default else "", item, name) for item in items if item != ""
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise Se3FlowError(f"The parameter {name} needs a finite number, not {value}.")
    if type(value) is type(default):
        return value
    if type(default) is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(default, float) and type(value) is int:
        return float(value)
    raise Se3FlowError(f"The parameter {name} needs a {type(default).__name__}, not {value!r}.")
