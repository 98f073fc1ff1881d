import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from se3flow_ros.evaluation import metrics
from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.frames.symmetry import Symmetry
from support import belief_of, yawed


def test_errors_are_modulo_symmetry_and_at_the_centre():
    centre = np.array([1.0, 0, 0])
    half_turn = shift(*centre) @ yawed(np.pi + 0.1) @ shift(*-centre)
    for words, angle in ((["none"], np.pi - 0.1), (["z:2"], 0.1), (["z:inf"], 0.0)):
        shape = metrics.Shape(np.zeros((1, 3)), centre, 0.1, Symmetry.parse(words, centre))
        assert np.allclose(shape.errors(half_turn[None], np.eye(4)), [[angle], [0]], atol=0.01)


def test_the_density_behind_the_nll_integrates_to_one(mug, monkeypatch):
    monkeypatch.setattr(metrics, "KERNEL", 0.35)
    belief, symmetry = (
        belief_of(mug, [yawed(0.3), yawed(2.0)]),
        Symmetry.parse(["x:2"], np.zeros(3)),
    )
    truths = make_pose(Rotation.random(4000, rng=0).as_matrix(), np.zeros(3))
    densities = np.exp([-metrics.rotation_nll(belief, truth, symmetry) for truth in truths])
    assert densities.mean() * np.pi**2 == pytest.approx(1, abs=0.15)


def test_calibration_figures_of_a_small_set():
    def entry(confidence, angle):
        return {"confidence": confidence, "angle_deg": angle, "distance": 0.03}

    figures = metrics.overall([entry(0.95, 1), entry(0.95, 90), entry(0.55, 7), {}])
    assert (figures["found"], figures["5deg_5cm"], figures["10deg_5cm"], figures["10deg_2cm"]) == (
        3,
        0.25,
        0.5,
        0,
    )
    assert figures["calibration_error"] == pytest.approx((2 * 0.45 + 0.45) / 4)
    assert figures["brier"] == pytest.approx((0.05**2 + 0.95**2 + 0.45**2) / 4)
    assert (figures["wrong_and_sure"], figures["right_and_sure"]) == (1, 0.5)
