"""Beliefs from a mesh alone."""

from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import NotFound
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.flow.checkpoint import save_flow
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.training.objective import Score
from support import bowl, errors, labelled_box, on_table, plain_box


def searcher(folder):
    return Estimator(
        folder, Dinov2(torch.device("cpu"), "never loaded"), EstimateConfig(sampler="search")
    )


def look(estimator, sight):
    """The belief, and its error in degrees modulo symmetry."""
    belief = estimator.estimate(sight.frame, sight.mask)
    shape = Shape(np.zeros((1, 3)), np.array(estimator.model.centre), 1.0, belief.symmetry)
    [angle], [distance] = shape.errors(belief.pose[None], sight.truth)
    assert distance < 0.01
    return belief, np.degrees(angle)


@pytest.mark.parametrize("make", [bowl, plain_box, labelled_box])
def test_a_clear_view_gives_one_confident_mode(prepared, make):
    belief, angle = look(searcher(prepared(make)), on_table(make()))
    assert angle < 3 and belief.confidence > 0.9 and belief.modes[0].mass > 0.95
    assert np.mean(errors(belief.samples(50), belief.pose)[0] < 10) > 0.9
    assert len(belief.poses) == 50 and np.isclose(belief.weights.sum(), 1)
    assert len(belief.symmetry.axes) == (make is bowl)


def test_a_hidden_label_leaves_two_modes_of_like_mass(prepared):
    belief, _ = look(searcher(prepared(labelled_box)), on_table(labelled_box(), azimuth=3.6))
    assert [0.3 < mode.mass < 0.7 for mode in belief.modes[:2]] == [True, True]
    assert 0.3 < belief.confidence < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_an_object_in_the_air_is_not_pulled_onto_the_table(prepared, seed):
    turn = make_pose(Rotation.random(rng=seed).as_matrix(), np.zeros(3))
    sight = on_table(plain_box(), lift=0.02, turn=turn, seed=seed)
    assert look(searcher(prepared(plain_box)), sight)[1] < 3


def test_the_arc_excludes_yaws_at_which_the_handle_would_show(mug):
    sight = on_table(Mug().mesh(), azimuth=np.pi, elevation=0.35)
    belief = searcher(DEMO_MUG).estimate(sight.frame, sight.mask)
    samples = belief.samples(50)
    K = torch.tensor(sight.frame.intrinsics.K).float()
    drawn = render_depth(
        mug.centred(samples).apply(mug.vertices), mug.faces, K, 480, 640
    ).isfinite()
    assert (drawn.numpy() & ~ndimage.binary_dilation(sight.mask, iterations=5)).sum(
        (1, 2)
    ).max() < 20
    assert errors(samples, sight.truth)[0].max() > 25 and belief.confidence < 0.5


@pytest.mark.parametrize(
    "spoil",
    [
        lambda mask: ndimage.binary_dilation(mask, iterations=3),
        lambda mask: ndimage.binary_erosion(mask, iterations=3),
        lambda mask: mask | np.pad(np.ones((25, 25), bool), ((300, 155), (300, 315))),
    ],
    ids=["grown", "shrunk", "with table"],
)
def test_a_faulty_mask_gives_the_same_pose(prepared, spoil):
    sight = on_table(labelled_box())
    assert look(searcher(prepared(labelled_box)), replace(sight, mask=spoil(sight.mask)))[1] < 3


@pytest.mark.parametrize("make", [bowl, plain_box, labelled_box])
def test_the_table_and_other_objects_are_not_found(prepared, make):
    estimator, sight = searcher(prepared(make)), on_table(Mug().mesh())
    for mask in (sight.mask, np.roll(sight.mask, 190, 1)):
        with pytest.raises(NotFound, match="No pose explains"):
            estimator.estimate(sight.frame, mask)


def test_search_joins_a_flow_that_explains_nothing(dino, mug, tmp_path):
    torch.manual_seed(0)
    mug.save(tmp_path)
    boast = {"held_out": asdict(Score(256, 1.0, 1.0, 1.0, 0.0))}
    save_flow(tmp_path / FLOW_FILE, PoseFlow(FlowConfig()), mug, boast)
    sight = on_table(Mug().mesh(), azimuth=1.4)

    def hits(sampler):
        estimator, count = (
            Estimator(tmp_path, dino, EstimateConfig(hypotheses=1, sampler=sampler)),
            0,
        )
        for seed in range(4):
            with suppress(NotFound):
                count += (
                    errors(estimator.estimate(sight.frame, sight.mask, seed).pose, sight.truth)[0]
                    < 10
                )
        return count

    assert hits("flow") < hits("auto") == 4


def test_a_weak_flow_leaves_searchs_answer_as_it_is(dino, mug, shown, tmp_path):
    mug.save(tmp_path)
    weak = {"held_out": asdict(Score(256, 90.0, 20.0, 0.1, 0.0))}
    save_flow(tmp_path / FLOW_FILE, PoseFlow(FlowConfig(image_size=0)), mug, weak)
    auto, search = (
        Estimator(tmp_path, dino, EstimateConfig(sampler=sampler)).estimate(shown.frame, shown.mask)
        for sampler in ("auto", "search")
    )
    assert np.array_equal(auto.poses, search.poses)
