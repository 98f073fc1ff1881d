"""`se3flow train`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from se3flow_ros.cli import options
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.objects.prepared import PreparedObject, find_object
from se3flow_ros.storage import ASSETS
from se3flow_ros.training.pose_flow import TrainConfig, train_flow


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Train one flow after another."""
    folders = [find_object(name) for name in args.objects]
    for folder in folders:
        if ASSETS in folder.parents:
            raise Se3FlowError(f"{folder} is part of the package. Train a copy of that folder.")
    models = [PreparedObject.load(folder) for folder in folders]
    dino, config, reports = options.dinov2(args), options.configured(TrainConfig, args), {}
    for folder, model in zip(folders, models, strict=True):
        say(f"Training {folder} for {config.minutes:g} min on {dino.device}.")
        report = reports[str(folder)] = train_flow(folder, model.to(dino.device), dino, config)
        score = report["held_out"]
        say(
            f"Unrefined samples on {score['views']} held-out rendered views: "
            f"{score['within_10deg_5cm']:.0%} within 10° and 5 cm; median errors "
            f"{score['median_rotation_error_deg']:.1f}° and "
            f"{score['median_position_error_mm']:.1f} mm."
        )
        if "in_use" in report:
            say(f"The {report['in_use']} flow is the better. The other is {report['other_flow']}.")
    return {"objects": reports}
