"""The belief follows the mesh file's origin and units."""

import numpy as np
import pytest

from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.poses import shift
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.mesh import METRES_PER_UNIT, read_mesh
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.pipeline.perceive import Estimator
from support import errors, labelled_box, on_table


@pytest.mark.parametrize(("seed", "units", "distance"), [(0, "mm", 0.2), (1, "cm", 5.0)])
def test_the_belief_follows_the_origin_and_the_units(prepared, tmp_path, seed, units, distance):
    rng, dino = np.random.default_rng(seed), Dinov2(choose_device("cpu"))
    offset = rng.normal(size=3)
    offset *= distance / np.linalg.norm(offset)
    mesh = labelled_box().apply_translation(offset).apply_scale(1 / METRES_PER_UNIT[units])
    mesh.export(tmp_path / "box.ply")
    onboard(read_mesh(tmp_path / "box.ply", units)).save(tmp_path / "box")
    estimators = [Estimator(folder, dino) for folder in (prepared(labelled_box), tmp_path / "box")]
    for azimuth in rng.uniform(-0.9, 0.9, 3):
        sight = on_table(labelled_box(), azimuth, seed=seed)
        plain, moved = (one.estimate(sight.frame, sight.mask) for one in estimators)
        angle, gap = errors(moved.pose @ shift(*offset), plain.pose)
        assert angle < 1 and gap < 0.001 and abs(moved.confidence - plain.confidence) < 0.05
        assert np.allclose(moved.centre, plain.centre, atol=0.001)
        # A turn about the centre moves a far origin, and the covariance says so.
        lever = np.sqrt(
            moved.modes[0].covariance[:3, :3].trace() / moved.modes[0].covariance[3:, 3:].trace()
        )
        assert 0.5 * distance < lever < 1.5 * distance + 0.3
