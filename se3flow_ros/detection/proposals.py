"""Regions of a frame that may each be an object, with their sizes and DINOv2 descriptions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.detection.overview import FEWEST_PIXELS, Overview
from se3flow_ros.detection.templates import SIZE, describe
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.geometry.clouds import suppress
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.sam2 import Segmenter
from se3flow_ros.sensing.window import Window
from se3flow_ros.tracking.palette import Palette

SEEDS = 40
SAME = 0.85
"""The intersection over union above which two regions are one proposal."""


@dataclass
class Proposal:
    """One region."""

    window: Window
    region: Tensor
    """(H, W) of `window`."""
    centre: np.ndarray
    """(3,) in the optical frame."""
    length: float
    """Metres."""
    area: float
    """Square metres across the line of sight."""
    description: Tensor | None = None

    def suits(self, model: PreparedObject) -> bool:
        """Whether it has the object's size. A convex body shows about a quarter of its area."""
        return 0.25 < self.length / model.diameter < 1.2 and 0.03 < self.area / model.area < 0.6

    def mask(self) -> np.ndarray:
        """At the frame's size."""
        return self.window.enlarged(self.region)


class Proposals:
    """Each kind is worked out when an object first asks for it, and then serves all."""

    def __init__(
        self, frame: Frame, claimed: np.ndarray, dino: Dinov2, segmenter: Segmenter | None
    ) -> None:
        self.frame, self.claimed, self.segmenter = frame, claimed, segmenter
        self._overview, self._dino = Overview(frame, claimed), dino

    @cached_property
    def clusters(self) -> list[Proposal]:
        """From depth alone."""
        return self._measured(self._overview.clusters)

    @cached_property
    def segments(self) -> list[Proposal]:
        """From SAM2, asked at points that stand above the table."""
        overview = self._overview
        if self.segmenter is None or not len(seeds := overview.seeds(SEEDS)):
            return []
        colour = (overview.window.colour * 255).round().byte().cpu().numpy()
        masks = torch.tensor(self.segmenter.readings(colour, seeds))
        masks &= ~overview.window.read(self.claimed)
        standing = (masks & overview.standing).sum((1, 2)) > 0.3 * (masks & overview.open).sum(
            (1, 2)
        )
        return self._measured(masks[standing])

    def coloured(self, palette: Palette) -> list[Proposal]:
        """From the colours that an object had before it was lost."""
        return self._measured(self._overview.coloured(palette))

    def likeness(self, proposal: Proposal, palette: Palette) -> float:
        """Of its colours to an object's; see `Palette.likeness`."""
        return Palette.of(self._overview.shades, proposal.region).likeness(palette)

    def descriptions(self, proposals: list[Proposal]) -> Tensor:
        """(N, C), each worked out once."""
        if new := [proposal for proposal in proposals if proposal.description is None]:
            fresh = describe(self._dino, torch.cat([self._crop(one) for one in new]))
            for proposal, description in zip(new, fresh, strict=True):
                proposal.description = description
        return torch.stack([one.description for one in proposals if one.description is not None])

    def _crop(self, proposal: Proposal) -> Tensor:
        coarse, (rows, columns) = proposal.window, proposal.region.nonzero().T.cpu().numpy()
        corners = np.array([[columns.min(), rows.min()], [columns.max(), rows.max()]])
        low, high = coarse.corner + coarse.stride * corners
        half = (high - low).max() / 2 + coarse.stride
        stride = max(1, int(half / SIZE))
        window = Window.of(self.frame, (low + high) / 2, half, stride)
        return window.masked(window.read(proposal.mask())).crop(SIZE, SIZE)[0]

    def _measured(self, regions: Tensor) -> list[Proposal]:
        window, flat = self._overview.window, regions[:, ::2, ::2].flatten(1).float()
        shared, sizes = flat @ flat.T, flat.sum(1)
        same = shared > SAME * (sizes + sizes[:, None] - shared)
        proposals = []
        for region in regions[suppress(same, -sizes, len(sizes))]:
            points = window.cloud[(region & self._overview.open).flatten()]
            if len(points) >= FEWEST_PIXELS:
                points = points[:: len(points) // 500 + 1]
                centre = points.median(0).values
                length = 2 * float((points - centre).norm(dim=1).quantile(0.85))
                area = float(region.sum() * centre[2] ** 2 / (window.K[0, 0] * window.K[1, 1]))
                proposals.append(Proposal(window, region, centre.cpu().numpy(), length, area))
        return proposals
