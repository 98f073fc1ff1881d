from dataclasses import replace

import numpy as np
import pytest

from se3flow_ros.belief.fusion import Fusion, FusionConfig
from se3flow_ros.frames.poses import shift
from se3flow_ros.objects.mug import Mug
from support import errors, on_table, yawed


@pytest.fixture
def fuse(estimator):
    """Fuses low views of the mug from these azimuths; its handle is hidden around pi."""

    def run(*sights, config=FusionConfig(), at_rest=True):
        fusion = Fusion(estimator.model, config)
        for last, sight in zip(range(len(sights), 0, -1), sights, strict=True):
            belief = estimator.fuse(
                fusion, sight.frame, sight.mask, sight.T_base_camera, at_rest or last > 1
            )
        return belief

    return run


def view(azimuth, seed=0, turn=np.eye(4)):
    return on_table(Mug().mesh(), azimuth, 0.35, turn=turn, seed=seed)


def test_two_blind_views_leave_only_the_yaws_that_both_allow(fuse):
    alone, both = fuse(view(np.pi + 0.55)), fuse(view(np.pi - 0.55), view(np.pi + 0.55))
    assert both.spread() < 0.6 * alone.spread() and both.confidence > alone.confidence + 0.2
    assert errors(both.samples(), view(0).T_base_object)[0].min() < 8


def test_a_blind_view_keeps_what_an_earlier_one_settled(fuse):
    belief = fuse(view(1.5), view(np.pi))
    assert belief.confidence > 0.95 and errors(belief.pose, view(0).T_base_object)[0] < 4


def test_repeated_views_add_no_evidence(fuse):
    sights = [view(np.pi + 0.01 * seed, seed) for seed in range(6)]
    assert fuse(*sights).confidence == pytest.approx(fuse(sights[-1]).confidence)


@pytest.mark.parametrize("moved", ["turned", "shifted"])
def test_a_moved_object_resets_the_belief(fuse, moved):
    later = view(0.2, turn=yawed(1.5)) if moved == "turned" else view(0.2)
    if moved == "shifted":
        later = replace(later, T_base_camera=shift(x=0.06) @ later.T_base_camera)
    assert np.allclose(fuse(view(1.5), later).pose, fuse(later).pose)


def test_a_view_in_motion_stands_alone(fuse):
    assert fuse(view(1.5), view(np.pi), at_rest=False).confidence < 0.5


def test_hand_eye_error_is_a_floor_for_the_covariance(fuse):
    belief = fuse(view(0.5), view(1.5), view(-1.5), config=FusionConfig(0.012, 2.0))
    deviations = np.sqrt(np.diag(belief.modes[0].covariance))
    assert deviations[:3].min() > 0.012 / 3**0.5 and deviations[3:].min() > np.radians(2) / 3**0.5
