"""The tracker on rendered streams. It is never given an object's pose."""

import threading
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import invert, orbit, shift
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator
from se3flow_ros.pipeline.track import Tracker
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.sam2 import Prompt
from se3flow_ros.tracking.report import Shot, State
from support import (
    blue_cylinder,
    errors,
    iou,
    labelled_box,
    painted,
    photograph,
    plain_box,
    standing,
    striped_can,
    yawed,
)

BOX = labelled_box()
HOME = standing(BOX)
BOARD = painted(trimesh.creation.box([0.01, 0.3, 0.6]), (30, 140, 40))


def viewpoint(azimuth=0.5):
    return orbit(np.array([0, 0, 0.05]), 0.55, azimuth, 0.6)


class Stream:
    """Shows scenes to a tracker at 30 Hz."""

    def __init__(self, estimators, **options):
        self.tracker, self.count, self.zoom = Tracker(**options), 0, 0.6
        for name, estimator in estimators.items():
            self.tracker.add(name, estimator)

    def shot(self, things, camera=viewpoint(), placed=False):
        self.frame, self.ids = photograph(things, camera, self.count, self.zoom)
        return self.again(camera if placed else None)

    def again(self, camera=None, frame=None):
        self.count += 1
        return Shot(frame or self.frame, self.count / 30, camera)

    def show(self, things, camera=viewpoint(), placed=False, masks=()):
        shot = self.shot(things, camera, placed)
        for number, name in enumerate(masks):
            self.tracker.offer(name, shot, self.ids == number)
        return self.tracker.update(shot)


@pytest.fixture(scope="module")
def of(prepared, dino):
    return cache(lambda make: Estimator(prepared(make), dino))


@pytest.fixture
def stream(of):
    stream = Stream({"it": of(labelled_box)})
    stream.first = stream.show([(BOX, HOME)], masks=["it"])["it"]
    return stream


def is_at(report, pose, camera=viewpoint(), degrees=5):
    angle, distance = errors(report.belief.pose, invert(camera) @ pose)
    return report.state == State.TRACKING and angle < degrees and distance < 0.01


def test_a_moving_object_is_followed_with_its_mask(stream):
    for step in range(1, 25):
        pose = shift(0.004 * step, 0, 0.003 * step) @ yawed(0.1 * step) @ HOME
        report = stream.show([(BOX, pose)])["it"]
        assert is_at(report, pose) and iou(report.mask(), stream.ids == 0) > 0.8


def test_a_can_that_spins_is_followed_by_its_label(of):
    can, stream = striped_can(), Stream({"it": of(striped_can)})
    for step in range(20):
        pose = yawed(0.07 * step) @ standing(can)
        assert is_at(stream.show([(can, pose)], masks=["it"][: step == 0])["it"], pose, degrees=8)


@pytest.mark.parametrize("make", [plain_box, blue_cylinder])
def test_a_still_object_neither_jitters_nor_gains_confidence(of, make):
    mesh, stream = make(), Stream({"it": of(make)})
    first = stream.show([(mesh, standing(mesh))], masks=["it"])["it"].belief
    frames = [stream.shot([(mesh, standing(mesh))]).frame for _ in range(25)]
    for index in np.random.default_rng(0).integers(25, size=1000):
        belief = stream.tracker.update(stream.again(frame=frames[index]))["it"].belief
        angle, distance = errors(belief.pose, first.pose)
        assert angle < 0.5 and distance < 0.001 and belief.confidence <= first.confidence


def test_a_round_object_does_not_spin_as_it_moves(of):
    mesh, stream = blue_cylinder(), Stream({"it": of(blue_cylinder)})
    first = stream.show([(mesh, standing(mesh))], masks=["it"])["it"].belief
    for step in range(20):
        belief = stream.show([(mesh, shift(y=0.005 * step) @ standing(mesh))])["it"].belief
        assert errors(belief.pose, first.pose)[0] < 5


def test_a_cover_lowers_confidence_and_the_track_survives_it(stream):
    seen = []
    for y in [*np.arange(0.34, 0.05, -0.02), *[0.05] * 5, *np.arange(0.05, 0.35, 0.03)]:
        report = stream.show([(BOX, HOME), (BOARD, yawed(0.5) @ shift(0.2, y, 0.2))])["it"]
        seen.append((report.state, report.belief.confidence))
        assert errors(report.belief.pose, invert(viewpoint()) @ HOME)[0] < 5
    hidden = [confidence for state, confidence in seen if state == State.OCCLUDED]
    assert len(hidden) >= 5 and hidden == sorted(hidden, reverse=True) and hidden[-1] < 0.85
    assert max(confidence for _, confidence in seen[:20]) <= stream.first.belief.confidence
    assert is_at(report, HOME)


def test_corrupt_depth_is_not_taken_for_a_still_scene(stream):
    noise = np.random.default_rng(0).choice([0.01, 100.0], stream.frame.depth.shape)
    report = stream.tracker.update(stream.again(frame=replace(stream.frame, depth=noise)))["it"]
    assert report.state != State.TRACKING


def test_an_object_that_stays_hidden_is_lost(stream):
    stream.shot([(BOX, HOME), (BOARD, yawed(0.5) @ shift(0.2, 0, 0.2))])
    assert stream.tracker.update(stream.again())["it"].state == State.OCCLUDED
    stream.count += 70
    assert stream.tracker.update(stream.again())["it"].belief is None


@pytest.mark.parametrize("gap", ["empty table", "blank frames", "no gap"])
def test_an_object_that_returns_elsewhere_is_found_again(stream, gap):
    frame = stream.shot([]).frame
    if gap == "blank frames":
        frame = replace(frame, colour=0 * frame.colour, depth=0 * frame.depth)
    for _ in range(30 * (gap != "no gap")):
        report = stream.tracker.update(stream.again(frame=frame))["it"]
        assert (report.state, report.belief) == (State.LOST, None) and report.reason
    pose = shift(-0.05, 0.12, 0) @ yawed(-0.8) @ HOME
    reports = [stream.show([(BOX, pose)])["it"] for _ in range(3)]
    assert all(is_at(report, pose) for report in reports if report.belief) and reports[-1].belief


def test_another_object_in_its_place_is_not_taken_for_it(stream):
    other = blue_cylinder()
    for _ in range(5):
        assert stream.show([(other, standing(other))])["it"].state != State.TRACKING


def test_the_cameras_own_move_is_removed(stream):
    stream.show([(BOX, HOME)], placed=True)
    camera = viewpoint(2.6)
    report = stream.show([(BOX, HOME)], camera, placed=True)["it"]
    # The label is behind now, so this view alone could not tell the box from its half turns.
    assert is_at(report, HOME, camera) and report.belief.confidence > 0.9


def test_rival_modes_live_until_the_label_shows(of):
    stream, confidences = Stream({"it": of(labelled_box)}), []
    for step in range(24):
        camera = viewpoint(2.7 - 0.1 * step)
        report = stream.show([(BOX, HOME)], camera, masks=["it"][: step == 0])["it"]
        confidences.append(report.belief.confidence)
        assert errors(report.belief.poses, invert(camera) @ HOME)[0].min() < 10
    assert max(confidences[:8]) < 0.8 and confidences[-1] > 0.9 and is_at(report, HOME, camera)


def test_a_handle_that_turns_into_view_settles_the_yaw(dino):
    mug = painted(Mug().mesh(), (46, 112, 190))
    stream = Stream({"it": Estimator(DEMO_MUG, dino, EstimateConfig(sampler="search"))})
    stream.zoom, camera, beliefs = 1.2, orbit(np.array([0, 0, 0.05]), 0.5, np.pi, 0.25), []
    for step in range(30):
        pose = yawed(min(0.07 * step, 1.5))
        beliefs.append(stream.show([(mug, pose)], camera, masks=["it"][: step == 0])["it"].belief)
    assert beliefs[0].confidence < 0.6 and beliefs[-1].confidence > 0.9
    assert errors(beliefs[-1].pose, invert(camera) @ pose)[0] < 6


def test_copies_keep_their_names_and_their_own_pixels(of):
    stream = Stream({name: of(labelled_box) for name in "ab"})

    def places(step):
        # They circle each other almost touching, and one passes behind the other.
        return [shift(*yawed(0.6 + 0.09 * step)[:3, 1] * side) @ HOME for side in (0.056, -0.056)]

    reports = stream.show([(BOX, pose) for pose in places(0)])
    order = "ab" if is_at(reports["a"], places(0)[0]) else "ba"
    for step in range(1, 36):
        if step == 30:
            assert not any(report.belief for report in stream.show([]).values())
        reports = stream.show([(BOX, pose) for pose in places(step)])
        for name, pose in zip(order, places(step), strict=True):
            assert errors(reports[name].belief.pose, invert(viewpoint()) @ pose)[1] < 0.03
        if all(report.mask for report in reports.values()):
            assert not (reports["a"].mask() & reports["b"].mask()).any()


def test_a_spare_name_does_not_share_the_only_copy(stream, of):
    stream.tracker.add("spare", of(labelled_box))
    for _ in range(4):
        reports = stream.show([(BOX, HOME)])
        assert (reports["it"].state, reports["spare"].state) == (State.TRACKING, State.SEARCHING)
    reports = stream.show([(BOX, HOME)], masks=["spare"])
    assert reports["it"].belief is None and is_at(reports["spare"], HOME)
    stream.tracker.remove("spare")
    assert is_at(stream.show([(BOX, HOME)])["it"], HOME)
    with pytest.raises(Se3FlowError, match="not one of the objects: it"):
        stream.tracker.remove("spare")


def test_only_a_binding_mask_can_end_a_track(stream):
    for binding, state in ((False, State.TRACKING), (True, State.LOST)):
        shot = stream.shot([(BOX, HOME)])
        stream.tracker.offer("it", shot, np.zeros(stream.ids.shape, bool), binding)
        assert stream.tracker.update(shot)["it"].state == state
        assert "empty" in stream.tracker.complaint("it")


def test_a_click_goes_to_the_name_that_fits(of, sam2):
    stream = Stream({"can": of(blue_cylinder), "box": of(labelled_box)}, segmenter=sam2)
    places = [shift(y=y) @ HOME for y in (-0.1, 0.1)]
    reports = stream.show([(BOX, pose) for pose in places])
    other = int(is_at(reports["box"], places[0]))
    rows, columns = np.nonzero(stream.ids == other)
    stream.tracker.point(stream.again(), Prompt((columns.mean(), rows.mean())))
    reports = stream.show([(BOX, pose) for pose in places])
    assert is_at(reports["box"], places[other]) and reports["can"].belief is None


def test_time_that_jumps_back_starts_anew(stream):
    pose, stream.count = shift(y=0.15) @ HOME, -100
    assert is_at(stream.show([(BOX, pose)])["it"], pose)


def test_no_frame_waits_for_a_segmenter_that_is_prompted_from_the_belief(of):
    asked, release = [], threading.Event()

    class Stalled:
        def mask(self, colour, prompt):
            asked.append(prompt.coordinates)
            release.wait(60)
            return np.zeros(colour.shape[:2], bool)

        def readings(self, colour, points):
            return np.zeros((0, *colour.shape[:2]), bool)

    stream = Stream({"it": of(labelled_box)}, segmenter=Stalled(), background=True)
    stream.show([(BOX, HOME)], placed=True, masks=["it"])
    while not stream.show([(BOX, HOME)], placed=True)["it"].belief:
        assert stream.count < 2000
    camera = viewpoint(-0.5)
    for _ in range(15):
        report = stream.show([(BOX, HOME)], camera, placed=True)["it"]
        assert is_at(report, HOME, camera) and not report.settled
    release.set()
    stream.tracker.close()
    rows, columns = np.nonzero(stream.ids == 0)
    assert np.allclose(asked, [[columns.min(), rows.min(), columns.max(), rows.max()]], atol=12)
    assert stream.show([(BOX, HOME)], camera, placed=True)["it"].settled


def test_a_large_object_tells_a_small_one_how_the_camera_jerked(of):
    can, stream = striped_can(), Stream({"box": of(labelled_box), "can": of(striped_can)})
    things = [(BOX, HOME), (can, shift(0.0, 0.17) @ standing(can))]
    stream.show(things, masks=["box", "can"])
    camera = viewpoint(0.15)
    reports = stream.show(things, camera)
    assert is_at(reports["can"], things[1][1], camera, degrees=8)


def test_a_late_mask_gives_no_sure_pose_for_an_object_that_has_turned_since(of):
    stream = Stream({"it": of(labelled_box)})
    old, mask = stream.shot([(BOX, HOME)]), stream.ids == 0
    stream.count += 60
    stream.tracker.offer("it", old, mask)
    pose = shift(y=0.02) @ yawed(-1.3) @ HOME
    for _ in range(4):
        report = stream.show([(BOX, pose)])["it"]
        assert report.belief is None or report.belief.confidence < 0.6 or is_at(report, pose)
    assert errors(report.belief.poses, invert(viewpoint()) @ pose)[0].min() < 10


def test_odd_frames_give_a_state_and_never_an_error(stream):
    frame = stream.frame
    wall, speckle = (
        np.full_like(frame.depth, 0.2),
        np.random.default_rng(0).random(frame.depth.shape),
    )
    for depth in (
        wall,
        wall * np.nan,
        wall * np.inf,
        speckle,
        frame.depth * 1000,
        frame.depth / 1000,
    ):
        report = stream.tracker.update(stream.again(frame=replace(frame, depth=depth)))["it"]
        assert report.state != State.TRACKING
    for zoom in (0.6, 0.25, 2.0):
        stream.zoom = zoom
        reports = [stream.show([(BOX, HOME)])["it"] for _ in range(2)]
        assert is_at(reports[-1], HOME)


def test_a_distorted_stream_gives_the_same_poses(of):
    stream, lens = Stream({"it": of(labelled_box)}), (-0.3, 0.05, 0.0, 0.0, 0.0)
    for step in range(6):
        pose = shift(y=0.13 + 0.005 * step) @ HOME
        frame = stream.shot([(BOX, pose)]).frame
        intrinsics = replace(frame.intrinsics, distortion=lens)
        ideal = wanted = np.stack(np.indices(frame.depth.shape)[::-1], -1).astype(float)
        for _ in range(20):
            ideal = ideal + wanted - intrinsics.distort(ideal)
        u, v = np.rint(ideal).astype(int).clip(0, np.array(frame.depth.shape[::-1]) - 1).T
        bent = Frame(frame.colour[v.T, u.T], frame.depth[v.T, u.T], intrinsics)
        report = stream.tracker.update(stream.again(frame=bent))["it"]
        assert is_at(report, pose) and iou(report.mask(), stream.ids[v.T, u.T] == 0) > 0.75
