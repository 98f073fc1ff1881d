"""The rigid motions that leave an object looking the same."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import make_pose

MOST_TURNS = 72


@dataclass(frozen=True)
class Symmetry:
    """Turns about one point, in the object's frame. The default is no symmetry."""

    turns: np.ndarray = field(default_factory=lambda: np.eye(3)[None])
    """(S, 3, 3), the identity first."""
    axes: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """Unit vectors about which any further turn is free: none, one, or three for a ball."""
    pivot: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def describe(self) -> str:
        """In words."""
        if len(self.axes) == 3:
            return "any rotation"
        if len(self.axes) == 1:
            flip = ", and end over end" if len(self.turns) > 1 else ""
            return f"any turn about {_direction(self.axes[0])}{flip}"
        if len(self.turns) == 1:
            return "none"
        vectors = Rotation.from_matrix(self.turns[1:]).as_rotvec()
        angles = np.linalg.norm(vectors, axis=1)
        least = f"{np.degrees(angles.min()):.0f}° about {_direction(vectors[angles.argmin()])}"
        return f"{len(self.turns)} alike orientations, such as {least}"

    def transforms(self, steps: int) -> np.ndarray:
        """(N, 4, 4), with a free axis cut into `steps`, and a ball into as fine a set."""
        free = np.eye(3)[None]
        if len(self.axes) == 1:
            free = Rotation.from_rotvec(
                np.outer(np.arange(steps) * 2 * np.pi / steps, self.axes[0])
            ).as_matrix()
        elif len(self.axes) == 3:
            free = np.concatenate([free, Rotation.random(steps * 30, 0).as_matrix()])
        rotations = (self.turns[:, None] @ free).reshape(-1, 3, 3)
        return make_pose(rotations, self.pivot - rotations @ self.pivot)

    def moved(self, offset: np.ndarray) -> Symmetry:
        """The same in a frame where every point's coordinates are greater by `offset`."""
        return Symmetry(self.turns, self.axes, self.pivot + offset)

    def to_json(self) -> dict[str, Any]:
        """Plain lists."""
        return {name: value.tolist() for name, value in vars(self).items()}

    @staticmethod
    def from_json(lists: dict[str, Any]) -> Symmetry:
        """The reverse of `to_json`."""
        return Symmetry(
            np.array(lists["turns"]), np.reshape(lists["axes"], (-1, 3)), np.array(lists["pivot"])
        )

    @staticmethod
    def parse(words: list[str], pivot: np.ndarray) -> Symmetry:
        """From `none`, `ball`, or turns such as `z:inf x:2` or `1,1,0:4`, with all they imply."""
        if words in (["none"], ["ball"]):
            return Symmetry(axes=np.eye(3)[: 3 * (words == ["ball"])], pivot=pivot)
        parsed = [_parse_turn(word) for word in words]
        axes = np.reshape([axis for axis, order in parsed if order == np.inf], (-1, 3))
        steps = [
            Rotation.from_rotvec(axis * 2 * np.pi / order).as_matrix() for axis, order in parsed
        ]
        turns = [np.eye(3)]
        for turn in turns:
            for product in (turn @ step for step in steps):
                if not any(np.allclose(product, known, atol=0.02) for known in turns):
                    turns.append(product)
            if (
                len(turns) > MOST_TURNS
                or len(axes) > 1
                or (np.abs(np.abs(axes @ turn @ axes.T) - 1) > 1e-3).any()
            ):
                raise Se3FlowError(
                    f"No shape but a ball has all of the symmetries {' '.join(words)}, or they "
                    f"make over {MOST_TURNS} orientations. Use `inf` for a round object, or `ball`."
                )
        return Symmetry(np.array(turns), axes, pivot)


def _parse_turn(word: str) -> tuple[np.ndarray, float]:
    number = r"-?\d+(?:\.\d+)?"
    if match := re.fullmatch(rf"([xyz]|{number},{number},{number}):(inf|[1-9]\d*)", word.lower()):
        name, order = match.groups()
        axis = np.eye(3)["xyz".index(name)] if name in "xyz" else np.array(name.split(","), float)
        if axis.any():
            return axis / np.linalg.norm(axis), float(order)
    raise Se3FlowError(
        f"'{word}' is no symmetry. Write none, ball, or AXIS:COUNT as in z:2 or z:inf."
    )


def _direction(vector: np.ndarray) -> str:
    unit = vector / np.linalg.norm(vector)
    if np.abs(unit).max() > 0.999:
        return "xyz"[np.abs(unit).argmax()]
    return f"({', '.join(f'{value:.2f}' for value in unit)})"
