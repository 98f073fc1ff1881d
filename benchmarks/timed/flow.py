"""The default flow against the `paper` preset, whose weights are random here."""

import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch

from se3flow_ros.belief.summary import summarise
from se3flow_ros.flow.checkpoint import load_report, save_flow
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE, find_object
from se3flow_ros.sensing.observation import observe
from se3flow_ros.training.pose_flow import new_flow
from se3flow_ros.training.presets import PRESETS
from timed import scenes
from timed.clock import clock, ratio


def weighted(estimator, frame, mask):
    """`estimate`, but for its refusal of what random weights propose."""
    generator = torch.Generator().manual_seed(0)
    study = estimator.study(observe(frame, mask, scenes.MUG.diameter), generator)
    return summarise(estimator.model, study.posterior, 50, generator)


def run(args):
    views = scenes.views(scenes.SIZES["720p"]) * 3
    with tempfile.TemporaryDirectory() as name:
        scenes.MUG.save(folder := Path(name))
        flow = new_flow(PRESETS["paper"].flow, [scenes.MUG], 0)
        report = load_report(find_object(DEMO_MUG) / FLOW_FILE)
        save_flow(folder / FLOW_FILE, flow, scenes.MUG, report)
        paper = scenes.estimator(args, folder, selection="cluster")
        refining = scenes.estimator(args, folder, sampler="flow")

    def unrefined(name, estimator):
        return clock(f"{name}, unrefined", [partial(estimator.estimate, *one) for one in views])

    ours = unrefined("`small`", scenes.estimator(args, selection="cluster"))
    with patch("se3flow_ros.flow.condition.low_precision", lambda _: nullcontext()):
        ratio("`small`", unrefined("`paper` in float32", paper), ours)
    unrefined("`paper` as shipped", paper)
    clock("`paper`, to a weighted belief", [partial(weighted, refining, *one) for one in views])
