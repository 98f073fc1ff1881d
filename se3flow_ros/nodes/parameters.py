"""ROS parameters from config dataclasses, which alone hold their defaults and meanings."""

import ast
import difflib
import inspect
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, TypeVar

from se3flow_ros.errors import Se3FlowError

Config = TypeVar("Config", bound=Any)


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


def from_values(group: str, config: type[Config], values: dict[str, Any]) -> Config:
    """The config with these values, each of which must suit its field."""
    defaults = {field.name: field.default for field in fields(config)}
    for name in values.keys() - defaults.keys():
        [nearest] = difflib.get_close_matches(name, defaults, 1, 0)
        raise Se3FlowError(f"There is no parameter {group}.{name}. Is {group}.{nearest} meant?")
    return config(**{k: _like(defaults[k], value, f"{group}.{k}") for k, value in values.items()})


def _like(default: Any, value: Any, name: str) -> Any:
    if isinstance(default, tuple):
        # ROS has no empty lists, so `[""]` stands for one.
        items = [value] if isinstance(value, str | int | float) else value
        return tuple(
            _like(default[0] if default else "", item, name) for item in items if item != ""
        )
    if type(value) is type(default):
        return value
    if isinstance(default, float) and type(value) is int:
        return float(value)
    raise Se3FlowError(f"The parameter {name} needs a {type(default).__name__}, not {value!r}.")
