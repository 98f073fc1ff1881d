import numpy as np
import open3d as o3d
import torch

from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing, pixel_grid, rays
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth


def test_rendered_depth_is_that_of_cast_rays(mug, generator):
    poses = Poses(rotations.uniform((3,), generator), torch.tensor([[0.03, 0.0, 0.4]] * 3))
    K, vertices = framing(torch.tensor(0.4), 0.16, 64), poses.apply(mug.vertices)
    directions = rays(pixel_grid(64, 64, K.device), K).numpy()
    for rendered, corners in zip(
        render_depth(vertices, mug.faces, K, 64, 64), vertices, strict=True
    ):
        scene = o3d.t.geometry.RaycastingScene()
        scene.add_triangles(corners.numpy(), mug.faces.numpy().astype(np.uint32))
        cast = scene.cast_rays(np.hstack([0 * directions, directions]))["t_hit"].numpy()
        assert np.isfinite(cast).sum() > 500
        assert np.isclose(rendered.flatten(), cast, atol=1e-4).mean() > 0.998
