"""What the pipeline asks of an arm, simulated or real."""

from threading import Event
from typing import Protocol

import numpy as np


class Arm(Protocol):
    """A Panda with its hand.

    Commands block until they are done. When `stop` is set they brake and raise a `Se3FlowError`
    with `Code.CANCELLED`. After a collision they raise one with `Code.FAULT` until `recover`.
    """

    @property
    def fault(self) -> str:
        """What has stopped the arm until `recover`; empty if nothing has."""
        ...

    def joints(self) -> np.ndarray:
        """(7,) measured angles."""
        ...

    def finger_width(self) -> float:
        """Measured metres between the pads."""
        ...

    def holding(self) -> bool:
        """Whether the fingers squeeze something."""
        ...

    def follow(self, path: np.ndarray, speed: float, stop: Event) -> None:
        """Move from rest to rest along a smooth `path` (N, 7), no joint faster than `speed`.

        A path that starts elsewhere or passes a joint's limit is refused.
        """
        ...

    def open(self, stop: Event) -> None:
        """Open the hand fully."""
        ...

    def close(self, force: float, stop: Event) -> None:
        """Close the hand and keep squeezing with `force` newtons."""
        ...

    def wait(self, seconds: float, stop: Event) -> None:
        """Hold still."""
        ...

    def recover(self) -> None:
        """Clear a fault, without moving."""
        ...
