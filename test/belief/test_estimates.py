from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import NotFound
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from support import errors


def test_a_hidden_handle_leaves_an_arc_of_yaws(estimator, hidden):
    belief = estimator.estimate(hidden.frame, hidden.mask).transformed(hidden.T_base_camera)
    samples = belief.samples()
    yaws = Rotation.from_matrix(hidden.T_base_object[:3, :3].T @ samples[:, :3, :3]).as_rotvec(
        True
    )[:, 2]
    assert len(samples) == 50
    assert samples[:, 2, 2].min() > np.cos(np.radians(4))
    assert 50 < np.ptp(yaws) < 110
    assert errors(samples, hidden.T_base_object)[0].min() < 5
    assert 0.15 < belief.confidence < 0.5
    variances = np.diag(belief.modes[0].covariance)[3:]
    assert variances[2] > 30 * variances[:2].max()


def test_a_shown_handle_settles_the_pose(estimator, shown):
    belief = estimator.estimate(shown.frame, shown.mask)
    angles, distances = errors(belief.samples(), shown.truth)
    assert np.mean((angles < 8) & (distances < 0.01)) > 0.95
    assert belief.confidence > 0.9
    assert np.isclose(belief.weights.sum(), 1)


@pytest.mark.parametrize("selection", ["cluster", "chamfer"])
def test_the_unrefined_flow_finds_a_shown_handle(dino, shown, selection):
    estimator = Estimator(DEMO_MUG, dino, EstimateConfig(selection=selection))
    angle, distance = errors(estimator.estimate(shown.frame, shown.mask).pose, shown.truth)
    assert angle < 10 and distance < 0.02


def test_an_empty_mask_is_not_found(estimator, shown):
    with pytest.raises(NotFound, match="empty"):
        estimator.estimate(shown.frame, np.zeros_like(shown.mask))


@pytest.mark.parametrize("factor", [0.001, 0.1, 10, 1000])
def test_a_wrong_depth_scale_is_named(estimator, shown, factor):
    with pytest.raises(NotFound, match="depth scale"):
        estimator.estimate(replace(shown.frame, depth=shown.frame.depth * factor), shown.mask)
