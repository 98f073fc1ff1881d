"""What runs on a device, against the CPU. It needs neither Open3D, MuJoCo nor a conftest."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from pretend_device import pretending
from se3flow_ros.flow.checkpoint import load_flow
from se3flow_ros.flow.condition import Dinov2, make_condition
from se3flow_ros.flow.path import prior
from se3flow_ros.flow.sampler import integrate, sample_views
from se3flow_ros.frames.poses import invert, orbit, shift
from se3flow_ros.geometry import rotations
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import GraspPlanner
from se3flow_ros.networks import DINOV2, SAM2, cached_folder, choose_device
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject, find_object
from se3flow_ros.objects.render import render
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.pipeline.track import Tracker
from se3flow_ros.replay import replay
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.observation import observe
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt, Sam2
from se3flow_ros.tracking.report import Shot
from se3flow_ros.training import presets
from se3flow_ros.training.draws import Draws
from se3flow_ros.training.examples import Examples
from se3flow_ros.training.objective import flow_loss, in_diameters
from se3flow_ros.training.pose_flow import TrainConfig, new_flow, train_flow
from se3flow_ros.training.views import render_views
from se3flow_ros.views.planner import ViewPlanner

CPU, FOLDER = torch.device("cpu"), find_object("demo_mug")
MUG = PreparedObject.load(FOLDER)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
needs_dinov2 = pytest.mark.skipif(not cached_folder(DINOV2), reason="needs DINOv2's weights")


@pytest.fixture(params=["pretend", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    with pretending() if request.param == "pretend" else nullcontext(choose_device("cuda")) as one:
        yield one


def view(azimuth=1.6):
    """The frame, its mask, and the mug's pose in it."""
    truth = invert(orbit(np.array([0, 0, 0.05]), 0.4, azimuth, 0.6))
    K = np.array([[400.0, 0, 160], [0, 400, 120], [0, 0, 1]])
    images = render(MUG, MUG.centred(truth[None]), torch.tensor(K).float(), 240, 320)
    colour, depth = (image[0].numpy() for image in images)
    return Frame((255 * colour).astype(np.uint8), depth, Intrinsics(K)), depth > 0, truth


def is_near(pose, truth, degrees=5):
    turn = np.degrees(np.arccos(min(np.trace(pose[:3, :3].T @ truth[:3, :3]) / 2 - 0.5, 1)))
    return turn < degrees and np.linalg.norm(pose[:3, 3] - truth[:3, 3]) < 0.01


def test_the_pretend_device_catches_a_tensor_that_was_left_behind():
    with pretending() as device:
        there = torch.ones(3, device=device)
        assert (2 * there).device == device and there.cpu().numpy().sum() == 3
        for mistake in (
            lambda: there + torch.ones(3),
            lambda: there[:2].numpy(),
            lambda: torch.ones(3)[there > 0],
            lambda: torch.rand(3, generator=torch.Generator(), device=device),
        ):
            with pytest.raises((RuntimeError, TypeError), match="device"):
                mistake()


def test_the_pretend_device_refuses_to_record_what_waits():
    with pretending() as device:
        network, values = torch.nn.Linear(3, 3).to(device), torch.ones(3, device=device)
        for mistake in (lambda _, x: x * float(x.sum()), lambda _, x: x[x > 0]):
            with pytest.raises(RuntimeError, match="waits"):
                replay(mistake, network, values)


@pytest.mark.parametrize("preset", ["small", pytest.param("paper", marks=needs_dinov2)])
def test_a_recording_follows_each_callers_view_and_seed(device, preset):
    flow = new_flow(presets.PRESETS[preset].flow, [MUG.to(device)], 0).requires_grad_(False)
    dino, pairs = Dinov2(device), []
    for seed, azimuth in ((0, 1.6), (1, 1.6), (1, 0.3)):
        images = observe(*view(azimuth)[:2], MUG.diameter).images.to(device).padded(320, 320)
        first, second = (torch.Generator(device).manual_seed(seed) for _ in range(2))
        arguments = flow, dino, images, MUG.diameter, 20, 2
        pairs.append((replay(sample_views, *arguments, first), sample_views(*arguments, second)))
        assert torch.equal(first.get_state(), second.get_state())
    for recorded, direct in pairs:
        assert (recorded.poses.R - direct.poses.R).abs().median() < 1e-3
        assert (recorded.poses.p - direct.poses.p).abs().median() < 1e-4
    assert (pairs[0][0].poses.R - pairs[1][0].poses.R).abs().median() > 1e-2


@needs_cuda
def test_threads_that_share_a_gpu_each_get_their_own_answer():
    estimator = Estimator(FOLDER, Dinov2(choose_device()), EstimateConfig(selection="cluster"))
    views = [view(azimuth) for azimuth in (1.2, 1.6, 2.0)] * 8
    with ThreadPoolExecutor(3) as pool:
        beliefs = list(pool.map(lambda one: estimator.estimate(*one[:2]), views))
    assert all(is_near(one.pose, seen[2], 10) for one, seen in zip(beliefs, views, strict=True))


def test_the_flow_gives_the_cpus_samples(device):
    frame, mask, _ = view()
    flow, generator = load_flow(FOLDER / FLOW_FILE, MUG), torch.Generator().manual_seed(0)
    images, starts = observe(frame, mask, MUG.diameter).images, prior((1, 50), generator)
    condition, _ = make_condition(images, None, flow.config, MUG.diameter, generator)
    expected = integrate(flow, flow.encode(condition), starts, 0.0, 5)
    condition = replace(condition, **{k: v.to(device) for k, v in vars(condition).items()})
    flow.to(device)
    found = integrate(flow, flow.encode(condition), starts.to(device), 0.0, 5).to(CPU)
    assert rotations.log(expected.R.mT @ found.R).norm(dim=-1).median() < 0.01
    assert (expected.p - found.p).norm(dim=-1).median() < 0.005


@pytest.mark.parametrize("selection", ["belief", "cluster", "chamfer"])
def test_an_estimate_is_right(device, selection):
    frame, mask, truth = view()
    estimator = Estimator(FOLDER, Dinov2(device), EstimateConfig(selection=selection))
    estimator.warm_up()
    assert is_near(estimator.estimate(frame, mask).pose, truth, 10)
    assert is_near(estimator.estimate(frame, mask, start=truth @ shift(0.01)).pose, truth, 10)


def test_a_category_gets_its_size(device):
    belief = Estimator("mug_category", Dinov2(device)).estimate(*view()[:2])
    assert np.allclose(np.sort(belief.size), np.sort(MUG.size.numpy()), rtol=0.25)


def test_a_turning_camera_is_tracked(device):
    tracker = Tracker()
    tracker.add("mug", Estimator(FOLDER, Dinov2(device)))
    for index in range(10):
        frame, mask, truth = view(1.6 + 0.06 * index)
        if not index:
            tracker.offer("mug", Shot(frame, 0.0), mask)
        assert is_near(tracker.update(Shot(frame, index / 30))["mug"].belief.pose, truth)


@needs_dinov2
def test_the_mug_is_detected(device):
    frame, _, truth = view()
    far = replace(frame, depth=np.where(frame.depth > 0, frame.depth, np.float32(1.5)))
    assert is_near(Detector(Estimator(FOLDER, Dinov2(device))).estimate(far)[0].pose, truth)


@needs_cuda
@pytest.mark.skipif(not cached_folder(SAM2), reason="needs SAM2's weights")
def test_sam2_gives_the_cpus_masks():
    shots, masks = [view(1.6 + 0.1 * step) for step in range(3)], []
    for place in (CPU, choose_device()):
        tracker = MaskTracker(Sam2(place), Prompt.around(shots[0][1]))
        masks.append(np.array([tracker.update(frame.colour) for frame, *_ in shots]))
    assert (masks[0] & masks[1]).sum() > 0.95 * (masks[0] | masks[1]).sum()


def test_the_planners_agree_with_the_cpus(device):
    frame, mask, truth = view(np.pi)
    belief = Estimator(FOLDER, Dinov2(CPU)).estimate(frame, mask).transformed(invert(truth))
    traces, chances = [], []
    for model in (MUG, MUG.to(device)):
        traces.append(ViewPlanner(model).rank(belief, lambda _: 0.0)[0].expected_trace)
        planner = GraspPlanner(load_grasp_flow(model.device), model)
        chances.append(planner.plan(belief, lambda _: True, -0.1, np.ones((4, 3)))[0].chance)
    assert traces[1] == pytest.approx(traces[0], abs=0.003) and min(chances) > 0.9


@pytest.mark.parametrize("preset", ["small", pytest.param("paper", marks=needs_dinov2)])
def test_a_training_loss_is_finite(device, preset):
    model, design = MUG.to(device), presets.PRESETS[preset].flow
    draws = Draws(torch.Generator(device).manual_seed(0))
    views = render_views(model, 80, 3, draws)
    examples = Examples.of(views, Dinov2(device), design, model.diameter, draws)
    loss = flow_loss(new_flow(design, [model], 0), examples, in_diameters(model), 3, draws)
    assert loss.device == device and 0 < float(loss.detach()) < 100


@needs_cuda
def test_a_gpu_trains_a_flow_that_the_cpu_opens(tmp_path):
    device = choose_device()
    config = TrainConfig(minutes=0.2, held_out_views=64)
    report = train_flow(tmp_path, MUG.to(device), Dinov2(device), config)
    assert report["held_out"]["median_rotation_error_deg"] < 90
    assert load_flow(tmp_path / FLOW_FILE, MUG).config == presets.PRESETS["small"].flow
