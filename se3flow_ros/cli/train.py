"""`se3flow train`."""

import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from se3flow_ros.belief.field import FIELD_FILE
from se3flow_ros.cli import options
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import DINOV2, choose_device
from se3flow_ros.objects.prepared import PreparedObject, find_object
from se3flow_ros.storage import ASSETS
from se3flow_ros.training.field import train_field
from se3flow_ros.training.pose_flow import TrainConfig, train_flow
from se3flow_ros.training.sources import BopViews
from se3flow_ros.training.team import joined


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any] | None:
    """Train one object after another. Under `torchrun`, only the leader speaks."""
    folders, config = (
        [find_object(name) for name in args.objects],
        options.configured(TrainConfig, args),
    )
    for folder in folders:
        if ASSETS in folder.parents:
            raise Se3FlowError(f"{folder} is part of the package. Train a copy of that folder.")
    reports: dict[str, Any] = {}
    with joined(choose_device(args.device)) as (team, device):
        dino = Dinov2(device, args.dinov2 or DINOV2)
        models = [PreparedObject.load(folder, device) for folder in folders]
        images = [
            args.bop and BopViews(args.bop, _number(folder), model)
            for folder, model in zip(folders, models, strict=True)
        ]
        for folder, model, views in zip(folders, models, images, strict=True):
            report = reports[str(folder)] = {}
            if not args.only_sdf:
                if team.leads:
                    where = f"{team.size} x {device.type}"
                    say(f"Training {folder} for {config.minutes:g} min on {where}.")
                report |= train_flow(folder, model, dino, config, views, team)
                if team.leads:
                    say(_summary(report, "images" if views else "rendered views"))
            if team.leads and (args.only_sdf or not (folder / FIELD_FILE).exists()):
                report["sdf"] = train_field(folder, model, config.seed)
                say(
                    f"The neural SDF is {report['sdf']['surface_error_mm']:.2f} mm off the surface."
                )
    return {"objects": reports} if team.leads else None


def _number(folder: Path) -> int:
    if match := re.fullmatch(r"obj_(\d+)", folder.resolve().name):
        return int(match[1])
    raise Se3FlowError(f"With --bop, name the folder {folder} after its number, as in obj_000005.")


def _summary(report: dict[str, Any], views: str) -> str:
    score = report["held_out"]
    lines = [
        f"Unrefined samples on {score['views']} held-out {views}: "
        f"{score['within_10deg_5cm']:.0%} within 10° and 5 cm; median errors "
        f"{score['median_rotation_error_deg']:.1f}° and {score['median_position_error_mm']:.1f} mm."
    ]
    if report["resumed_at_step"]:
        lines.append(f"An unfinished run was resumed at step {report['resumed_at_step']}.")
    if "in_use" in report:
        lines.append(
            f"The {report['in_use']} flow is the better. The other is {report['other_flow']}."
        )
    return "\n".join([*lines, f"TensorBoard logs: {report['logs']}"])
