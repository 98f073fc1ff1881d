"""DINOv2 descriptions of a mesh from all sides, to compare regions with, as CNOS does."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.render import render
from se3flow_ros.sensing.cloud import MaskedImages

SIZE = 98
DIRECTIONS, ROLLS = 24, 3
NEAREST = 3
"""Templates over which a similarity is averaged."""


def describe(dino: Dinov2, crops: Tensor) -> Tensor:
    """(B, C) unit vectors of crops (B, 3, SIZE, SIZE) with a grey background."""
    return F.normalize(torch.cat([dino.tokens(batch)[:, 0] for batch in crops.split(24)]), dim=1)


class Templates:
    """Of one object."""

    def __init__(self, model: PreparedObject, dino: Dinov2) -> None:
        turns = rotations.lattice(DIRECTIONS, ROLLS, model.device).flatten(0, 1)
        distance = torch.tensor(4 * model.diameter, device=model.device)
        poses = Poses(turns, F.pad(distance.expand(len(turns), 1), (2, 0)))
        K = framing(distance, 2.1 * float(model.vertices.norm(dim=1).max()), SIZE)
        colour, depth = render(model, poses, K, SIZE, SIZE)
        images = MaskedImages(colour, depth, depth > 0, K.expand(len(turns), 3, 3))
        self._descriptions = describe(dino, images.crop(SIZE, SIZE)[0])

    def similarities(self, descriptions: Tensor) -> Tensor:
        """(N,) up to 1."""
        return (descriptions @ self._descriptions.T).topk(NEAREST).values.mean(1)
