"""What evaluation and training need of a data set, whichever its layout."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.sensing.frame import Frame


@dataclass(frozen=True)
class Instance:
    """A listed object in one image. All but the first two fields are for scoring and training."""

    index: int
    number: int
    """The object's, or its category's."""
    truth: np.ndarray
    """(4, 4) `T_camera_object`."""
    size: np.ndarray | None = None
    """(3,) the sides of its box, where instances of one number differ."""
    symmetry: Symmetry | None = None
    """Where it depends on the view."""


class Image(Protocol):
    """One image with the instances that are to be estimated in it."""

    @property
    def scene(self) -> int:
        """The number of its scene."""

    @property
    def number(self) -> int:
        """Its own, within the scene."""

    @property
    def instances(self) -> tuple[Instance, ...]:
        """Perhaps none."""

    def frame(self) -> Frame:
        """Read the colour and depth images."""

    def mask(self, instance: Instance) -> np.ndarray:
        """The instance's true visible mask."""


class Annotated(Protocol):
    """One split of a data set."""

    root: Path
    split: str

    def images(self, numbers: Collection[int] | None = None) -> list[Image]:
        """Those that list any of these objects, and only their instances; or else all."""

    def symmetry(self, number: int) -> Symmetry | None:
        """What the data set declares of the object, in metres, if it says."""
