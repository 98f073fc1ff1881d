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
from se3flow_ros.sensing.point_map import point_map


@dataclass(frozen=True)
class Condition:
    """B views, each in its view frame."""

    points: Tensor
    """(B, N, 3)."""
    colours: Tensor
    """(B, N, 3) in [0, 1]."""
    coverage: Tensor
    """(B, N, 2) of a point map's pixels; see `point_map`. Empty for a cloud."""
    patches: Tensor
    """(B, P, C) DINOv2 features."""
    patch_positions: Tensor
    """(B, P, 3)."""
    shown: Tensor
    """(B, P) true for the patches to attend to."""


@dataclass(frozen=True)
class ViewFrames:
    """They sit at each cloud's mean with z along the ray from the camera, so that a view looks the
    same wherever in the image the object is.
    """

    poses: Poses
    """(B, 1) in the optical frame."""
    unit: Tensor
    """(B, 1, 1) their unit in metres: the diameter, or a guess of it for a category."""

    def from_camera(self, poses: Poses) -> Poses:
        """For poses (B, K) in the optical frame."""
        moved = self.poses.inverse() @ poses
        return Poses(moved.R, moved.p / self.unit)

    def to_camera(self, poses: Poses) -> Poses:
        """The reverse of `from_camera`."""
        return self.poses @ Poses(poses.R, poses.p * self.unit)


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
        """(B, 1 + P, C): one for the whole image, then the patches', on `images`' device."""
        with low_precision(self.device):
            tokens = self.network(imagenet_normalised(images.to(self.device))).last_hidden_state
        return tokens.float().to(images.device)


def make_condition(
    images: MaskedImages,
    dino: Dinov2,
    config: FlowConfig,
    diameter: float,
    generator: torch.Generator,
) -> tuple[Condition, ViewFrames]:
    """The condition, and its frames. A category's flow takes no notice of `diameter`."""
    unit = images.K.new_full((len(images.K), 1, 1), diameter)
    if config.category:
        unit = images.apparent_size(generator).view_as(unit)
    points, colours = images.sample_cloud(config.points, unit[:, 0], generator)
    centre = points.mean(1)
    if config.map_size:
        reach = 0.75 * unit.flatten()
        frame, points, colours, coverage = point_map(
            images, centre, reach, config.map_size, generator
        )
    else:
        frame = Poses(rotations.from_z_to(centre), centre)
        points, coverage = frame.inverse().apply(points), points[:, :0, :2]
    patches = points.new_zeros(len(points), 0, config.image_features)
    patch_rays, shown = points[:, :0], images.mask.flatten(1)[:, :0]
    if config.image_size:
        crops, patch_rays, shown = images.crop(config.image_size, dino.network.config.patch_size)
        patches = dino(crops)
    places = frame.inverse().apply(patch_rays * centre[:, None, 2:])
    condition = Condition(points / unit, colours, coverage, patches, places / unit, shown)
    return condition, ViewFrames(frame[:, None], unit)
