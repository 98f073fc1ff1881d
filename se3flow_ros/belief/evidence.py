"""An observation, made ready for testing many poses against it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.support import find_support
from se3flow_ros.geometry import colour
from se3flow_ros.geometry.camera import project
from se3flow_ros.geometry.clouds import draw
from se3flow_ros.kernels.appearance import blurred_at
from se3flow_ros.kernels.evidence import outline, survey
from se3flow_ros.kernels.residuals import Sight
from se3flow_ros.kernels.support import above
from se3flow_ros.lazy import lazy
from se3flow_ros.sensing.observation import Observation

POINTS = 512
MASK_ERROR = 3.0
"""Pixels of the camera's image by which a mask's outline may be off."""
PIXELS_PER_MEASUREMENT = 30.0
"""Stereo and structured light match patches, so neighbouring pixels share their errors."""


@dataclass(frozen=True)
class Evidence:
    """In the optical frame. The points are in random order, so the first few are a fair sample."""

    observation: Observation
    blur: float
    """Pixels by which colours are blurred."""
    surely_on: Tensor
    """(H, W) how far each pixel is trusted to show the object."""
    points: Tensor
    """(N, 3) on the object."""
    trust: Tensor
    """(N,) up to 1; less at the mask's rim, which may have spilled onto something else."""
    K: Tensor
    pixels: Tensor
    """(H, W, 4), with a border that stands for all outside the window: the depth up to which
    space is empty, pixels to the mask, and the step (u, v) to where the object could be."""
    edge: float
    """Pixels within which the outline is not known."""
    support: Tensor
    """(4,) see `find_support`."""
    area: float
    """Square metres that the mask covers, across the line of sight."""
    measurements: float
    """Independent depths within the mask."""
    roughness: float
    """Metres of depth noise, judged without the mesh."""
    covered_towards: Tensor
    """(2,) an image direction, of any length, in which something hides the rest of the object."""
    shift: Tensor
    """(2,) pixels from a place in the depth image to the same place in the colour image."""

    @lazy
    def tones(self) -> Tensor:
        """(3, N) the points' blurred colours."""
        image, pixels = self.observation.images.colour[0], project(self.points, self.K)
        blurred = blurred_at(image, self.surely_on, pixels, self.shift, self.blur)
        return colour.tones(blurred).T.contiguous()

    @lazy
    def packed(self) -> Sight:
        """For kernels."""
        pixels = self.pixels.numpy()
        return Sight._make([
            self.points.numpy().T.copy(),
            self.trust.numpy(),
            pixels.reshape(-1, 4),
            np.array(pixels.shape[1::-1], np.float32),
            self.K.numpy(),
            self.support.numpy(),
            np.float32(self.edge),
            np.float32(self.area),
        ])  # fmt: skip


def gather_evidence(
    seen: Observation,
    diameter: float,
    generator: torch.Generator,
    support: Tensor | None = None,
    shift: Tensor = torch.zeros(2),
) -> Evidence:
    """The per-frame work that all poses share. The `support` is looked for unless it is given."""
    mask, K, cloud = seen.images.mask[0], seen.images.K[0], seen.cloud
    (fx, *_), (_, fy, _), _ = K.tolist()
    distance, image = float(seen.centre[2]), cloud.view(*mask.shape, 3)
    pixel = distance / (fx * fy) ** 0.5
    edge = MASK_ERROR / seen.stride + 0.004 * diameter / pixel
    step = max(1, round(8 / seen.stride))
    trusts, outward, around, bends = survey(image, mask, seen.centre, diameter, edge, step)
    roughness, trust = _median(bends.numpy()), trusts.numpy()
    tolerance = 0.002 + max(0.003 * distance, 2 * roughness)
    if support is None:
        nearby = cloud[draw(around, 768 if around.sum() > 200 else 0, generator)]
        support = find_support(nearby, cloud[draw(trusts > 0, 128, generator)], tolerance)
    # What a loose mask takes from the table would otherwise pull the object down.
    raised = trust * above(support, cloud, tolerance).numpy().reshape(trust.shape)
    if np.count_nonzero(raised > 0) > 0.4 * np.count_nonzero(trust > 0):
        trust = raised
    places = np.flatnonzero(trust > 0)
    trusted = trust.take(places)
    drawn = places[draw(torch.from_numpy(np.sqrt(trusted)), POINTS, generator).numpy()]
    core = trust >= _median(trusted)
    pixels, away = outline(image, mask, core, outward, support, edge, tolerance)
    return Evidence(
        observation=seen,
        blur=max(colour.BLUR * diameter / pixel, 0.5),
        surely_on=torch.from_numpy(trust * trust),
        shift=shift,
        points=torch.from_numpy(cloud.numpy().take(drawn, 0)),
        trust=torch.from_numpy(trust.take(drawn)),
        K=K,
        pixels=pixels,
        edge=edge,
        support=support,
        area=np.count_nonzero(mask.numpy()) * pixel**2,
        measurements=len(places) * seen.stride**2 / PIXELS_PER_MEASUREMENT,
        roughness=roughness,
        covered_towards=away,
    )


def _median(values: np.ndarray) -> float:
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else 0.0
