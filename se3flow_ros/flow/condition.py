"""What the flow is conditioned on. Training and estimation both build it here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.networks import DINOV2, imagenet_normalised, load_pretrained, low_precision
from se3flow_ros.sensing.cloud import MaskedImages


@dataclass(frozen=True)
class Condition:
    """B views, in diameters, each in its view frame.

    The view frame sits at the cloud's mean with z along the ray from the camera, so a view
    looks the same wherever in the image the object is.
    """

    points: Tensor
    """(B, N, 3)."""
    colours: Tensor
    """(B, N, 3), centred on 0."""
    patches: Tensor
    """(B, P, C) DINOv2 features."""
    patch_positions: Tensor
    """(B, P, 3)."""
    shown: Tensor
    """(B, P) true for the patches to attend to."""


class Dinov2:
    """Frozen DINOv2, from a hub name or a folder."""

    def __init__(self, device: torch.device, name: str = DINOV2) -> None:
        self.device, self.name = device, name

    @cached_property
    def network(self) -> Any:
        """Loaded on first use, which only a flow or a detection makes."""
        from transformers import Dinov2Model

        return load_pretrained(Dinov2Model, self.name, self.device)

    def __call__(self, images: Tensor) -> Tensor:
        """Patch features (B, P, C) of images (B, 3, H, W) in [0, 1]."""
        return self.tokens(images)[:, 1:]

    @torch.no_grad()
    def tokens(self, images: Tensor) -> Tensor:
        """(B, 1 + P, C): one for the whole image, then the patches'."""
        with low_precision(images.device):
            return self.network(imagenet_normalised(images)).last_hidden_state.float()


def make_condition(
    images: MaskedImages,
    dino: Dinov2,
    config: FlowConfig,
    diameter: float,
    generator: torch.Generator,
) -> tuple[Condition, Poses]:
    """The condition, and each view frame's pose in the optical frame, in metres."""
    cloud, colours = images.sample_cloud(config.points, diameter, generator)
    centre = cloud.mean(1)
    camera_view = Poses(rotations.from_z_to(centre), centre)
    view_camera = camera_view.inverse()
    patches = cloud.new_zeros(len(cloud), 0, config.image_features)
    patch_rays, shown = cloud[:, :0], images.mask.flatten(1)[:, :0]
    if config.image_size:
        crops, patch_rays, shown = images.crop(config.image_size, dino.network.config.patch_size)
        patches = dino(crops)
    condition = Condition(
        points=view_camera.apply(cloud) / diameter,
        colours=colours - 0.5,
        patches=patches,
        patch_positions=view_camera.apply(patch_rays * centre[:, None, 2:]) / diameter,
        shown=shown | (not config.masked),
    )
    return condition, camera_view
