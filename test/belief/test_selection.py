from functools import partial

import torch

from se3flow_ros.belief import selection
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses


def cluster(turn, x, count, generator):
    noise = torch.randn(2, count, 3, generator=generator)
    centre = rotations.exp(torch.tensor([0.0, turn, 0.0]))
    return Poses(
        centre @ rotations.exp(0.03 * noise[0]), torch.tensor([x, 0, 0.5]) + 0.003 * noise[1]
    )


def test_the_largest_cluster_is_told_apart_by_rotation_and_by_position(generator):
    poses = cluster(0.0, 0.0, 10, generator).join(cluster(1.0, 0.0, 14, generator))
    poses = poses.join(cluster(0.0, 0.1, 10, generator)).join(cluster(2.0, 0.0, 1, generator))
    assert selection.largest_cluster(poses).tolist() == list(range(10, 24))


def test_chamfer_prefers_poses_whose_surface_holds_the_points(mug, generator):
    poses = cluster(1.0, 0.0, 8, generator).join(cluster(0.0, 0.0, 2, generator))
    points = mug.points[:300] + torch.tensor([0, 0, 0.5])
    chosen = selection.best_by_distance(poses, points, partial(selection.chamfer, mug), 0.2)
    assert set(chosen.tolist()) == {8, 9}
