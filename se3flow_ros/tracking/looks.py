"""What earlier frames have taught about an object and the camera."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from se3flow_ros.belief.study import Study
from se3flow_ros.tracking.palette import Palette, shades_of


@dataclass(frozen=True)
class Looks:
    """It holds for a mesh without colours too."""

    palette: Palette
    noise: float
    """Metres by which sensor and mesh disagree."""
    shift: Tensor
    """(2,) pixels of the camera's image by which colour is off against depth."""

    @staticmethod
    def of(study: Study) -> Looks:
        """From one view."""
        seen, found = study.evidence.observation, study.found
        palette = Palette.of(shades_of(seen.images.colour[0]), seen.images.mask[0])
        return Looks(palette, found.noise, found.shift * seen.stride)
