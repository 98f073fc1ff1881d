"""How far a minute of training gets."""

import tempfile
from pathlib import Path

from se3flow_ros.flow.checkpoint import load_report
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import choose_device
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE, find_object
from se3flow_ros.training.pose_flow import TrainConfig, train_flow
from timed import scenes
from timed.clock import clock, note


def run(args):
    dino = Dinov2(choose_device(args.device))
    model, reports = scenes.MUG.to(dino.device), [load_report(find_object(DEMO_MUG) / FLOW_FILE)]
    with tempfile.TemporaryDirectory() as folder:

        def train():
            reports.append(train_flow(Path(folder), model, dino, TrainConfig(minutes=1)))

        clock("Training for a minute, with its report", [train], warm=False)
    for name, report in zip(("As shipped", "This run"), reports, strict=True):
        share = report["held_out"]["within_10deg_5cm"]
        note(f"{name}: {report['minutes']:g} min, {report['steps']} steps, {share:.0%} right")
