"""Which of an object's points a camera would see, past the object itself and the scene."""

import torch
from torch import Tensor
from torch.nn import functional as F

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing, project
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject

POINTS = 768
DIRECTIONS = 400
"""About 10 degrees apart."""
RESOLUTION = 48
SCENE_RESOLUTION = 20


class Visibility:
    """A table of what the object shows from each side, at one distance."""

    def __init__(self, model: PreparedObject, distance: float) -> None:
        self._model, self._distance = model, torch.tensor(distance, device=model.device)
        turns = rotations.lattice(DIRECTIONS, 1, model.device)[:, 0]
        sides = Poses(turns, F.pad(self._distance.expand(DIRECTIONS, 1), (2, 0)))
        K = framing(self._distance, 1.15 * model.diameter, RESOLUTION)
        batches = sides.apply(model.vertices).split(16)
        depth = torch.cat(
            [render_depth(v, model.faces, K, RESOLUTION, RESOLUTION) for v in batches]
        )
        points = sides.apply(model.points[:POINTS])
        front = depth.flatten(1).gather(1, _pixels(points, K, RESOLUTION))
        facing = -((model.normals[:POINTS] @ turns.mT) * F.normalize(points, dim=-1)).sum(-1)
        areas = facing.clamp(min=0) * (points[..., 2] < front + 0.05 * model.diameter)
        self._shares, self._sights = areas / areas.sum(1, keepdim=True).clamp(min=1e-6), turns[:, 2]

    def shares(self, poses: Poses, cameras: Poses, obstacles: Tensor) -> Tensor:
        """(V, K, POINTS) each point's share of the object's image, or 0 where it is hidden."""
        seen = cameras.inverse()[:, None] @ poses[None]
        nearest = (-seen.inverse().p @ self._sights.T).topk(2).indices
        shares = self._shares[nearest].amin(2)
        if not len(obstacles):
            return shares
        K = framing(self._distance, 1.5 * self._model.diameter, SCENE_RESOLUTION)
        others = cameras.inverse().apply(obstacles)
        framed = others[..., :2].abs().amax(-1) * K[0, 0] < others[..., 2] * SCENE_RESOLUTION / 2
        front = torch.full((len(cameras), SCENE_RESOLUTION**2), torch.inf, device=K.device)
        front.scatter_reduce_(
            1,
            _pixels(others, K, SCENE_RESOLUTION),
            others[..., 2].masked_fill(~framed, torch.inf),
            "amin",
        )
        # Each voxel covers its neighbours too, or a near wall would be a sieve.
        front = -F.max_pool2d(-front.view(len(cameras), SCENE_RESOLUTION, -1), 3, 1, 1).flatten(1)
        points = seen.apply(self._model.points[:POINTS]).flatten(1, 2)
        return shares * (
            points[..., 2] < front.gather(1, _pixels(points, K, SCENE_RESOLUTION))
        ).view_as(shares)


def _pixels(points: Tensor, K: Tensor, size: int) -> Tensor:
    u, v = project(points, K).round().clamp(0, size - 1).long().unbind(-1)
    return v * size + u
