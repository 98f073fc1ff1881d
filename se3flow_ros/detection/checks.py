"""Two things that a good fit inside a mask does not show: that it looks right, and ends there."""

from dataclasses import replace

import torch
from torch.nn import functional as F

from se3flow_ros.belief.residuals import distances
from se3flow_ros.belief.study import Study
from se3flow_ros.detection.templates import SIZE
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.geometry.images import widened
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.objects.render import render
from se3flow_ros.tracking.follow import Hold


def resemblance(study: Study, dino: Dinov2) -> tuple[float, float]:
    """DINOv2's cosines between the image and the mesh in the best pose: whole, and by patches."""
    images = study.evidence.observation.images
    K = images.K[0] + F.pad(study.found.shift[:, None], (2, 0, 0, 1))
    colour, depth = render(study.model, study.fittest, K, *images.mask.shape[1:])
    shifted = images.mask.roll(study.found.shift.round().int().tolist(), (2, 1))
    real = replace(images, mask=shifted & (depth > 0))
    patch = dino.network.config.patch_size
    (first, _, shown), (second, _, _) = (
        one.crop(SIZE, patch) for one in (real, replace(real, colour=colour))
    )
    seen, drawn = dino.tokens(torch.cat([first, second]))
    cosines = F.cosine_similarity(seen, drawn, dim=1)
    return float(cosines[0]), float(cosines[1:] @ shown[0].float() / shown.sum().clamp(min=1))


def embedding(model: PreparedObject, hold: Hold, noise: float) -> float:
    """The share of the outline past which the surface goes on, as on a part of something larger."""
    near, window = hold.near, hold.near.window
    ring = widened(hold.mask, 4) & ~widened(hold.mask, 2)
    beyond = window.cloud[(ring & (window.depth > 0) & ~near.on_support).flatten()]
    pixel = float(hold.pose.p[0, 2] / window.K[0, 0])
    close = distances(model, hold.pose, beyond) < 6 * pixel + 3 * noise
    return float(close.sum() / ring.sum().clamp(min=1))
