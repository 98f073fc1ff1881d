"""Architectures, each with the way to train it."""

from dataclasses import dataclass, replace

from se3flow_ros.flow.config import FlowConfig

GPU_BATCHES = 8
"""A GPU takes so many times the views in each step, and no longer over it."""


@dataclass(frozen=True)
class Preset:
    """One choice of `--preset`."""

    flow: FlowConfig
    views_per_step: int
    paths_per_view: int
    learning_rate: float
    view_size: int
    """Pixels along a rendered view."""

    def adapted(self, colour: bool, masked: bool, category: bool) -> FlowConfig:
        """Its architecture for one run. Without colour, DINOv2 goes too."""
        size = self.flow.image_size * colour
        return replace(self.flow, colour=colour, image_size=size, masked=masked, category=category)


PRESETS = {
    "small": Preset(
        FlowConfig(blocks=1, image_size=0, map_size=48, anchors=128),
        views_per_step=64,
        paths_per_view=3,
        learning_rate=6e-3,
        view_size=80,
    ),
    "paper": Preset(
        FlowConfig(
            width=256,
            blocks=4,
            heads=8,
            points=1024,
            point_tokens=128,
            neighbours=16,
            image_size=224,
            velocity=True,
        ),
        views_per_step=16,
        paths_per_view=32,
        learning_rate=2e-3,
        view_size=160,
    ),
}
