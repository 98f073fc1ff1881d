"""`se3flow train`."""

import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.adapters.nocs import CLASSES, NocsDataset
from se3flow_ros.belief.field import FIELD_FILE
from se3flow_ros.cli import options
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import DINOV2, choose_device, keep_freed_memory
from se3flow_ros.objects.category import Category
from se3flow_ros.objects.prepared import OBJECT_FILE, PreparedObject, find_object
from se3flow_ros.storage import ASSETS
from se3flow_ros.training.field import train_field
from se3flow_ros.training.pose_flow import TrainConfig, train_flow
from se3flow_ros.training.sources import Supply, of_images
from se3flow_ros.training.team import joined


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any] | None:
    """Train one object after another, or a category. Under `torchrun`, only the leader speaks."""
    _check(args)
    config, reports = options.configured(TrainConfig, args), dict[str, Any]()
    keep_freed_memory()
    with joined(choose_device(args.device)) as (team, device):
        dino, subjects = Dinov2(device, args.dinov2 or DINOV2), _subjects(args, device)
        models = {
            f: one.typical if isinstance(one, Category) else one for f, one in subjects.items()
        }
        images = {folder: _images(args, folder, model) for folder, model in models.items()}
        for folder, model in models.items():
            report = reports[str(folder)] = {}
            if team.leads and model.category:
                model.save(folder)
                say(f"{len(args.objects)} members. Symmetry: {model.symmetry.describe()}.")
            if not args.only_sdf:
                if team.leads:
                    where = f"{team.size} x {device.type}"
                    say(f"Training {folder} for {config.minutes:g} min on {where}.")
                report |= train_flow(folder, subjects[folder], dino, config, images[folder], team)
                if team.leads:
                    say(_summary(report))
            wanted = args.only_sdf or not (model.category or (folder / FIELD_FILE).exists())
            if team.leads and wanted:
                report["sdf"] = train_field(folder, model, config.seed)
                say(
                    f"The neural SDF is {report['sdf']['surface_error_mm']:.2f} mm off the surface."
                )
    return {"objects": reports} if team.leads else None


def _check(args: Namespace) -> None:
    if args.category and not args.out:
        raise Se3FlowError("Name the category's folder with --out.")
    if args.category and (args.bop or args.only_sdf):
        raise Se3FlowError("--bop and --only-sdf are for objects with a mesh, not for --category.")
    if not args.category and (args.out or args.nocs or args.up or args.front):
        raise Se3FlowError("--out, --nocs, --up and --front go with --category.")


def _subjects(args: Namespace, device: torch.device) -> dict[Path, PreparedObject | Category]:
    """What to train, by the folder that it goes into."""
    models = {f: PreparedObject.load(f, device) for f in map(find_object, args.objects)}
    for folder in [args.out] if args.category else models:
        if ASSETS in folder.resolve().parents:
            raise Se3FlowError(f"{folder} is part of the package. Train a copy of that folder.")
    for folder, model in models.items():
        if model.category:
            raise Se3FlowError(f"{folder} is a category. Give its members, with --category.")
    if not args.category:
        return dict(models)
    if (args.out / OBJECT_FILE).exists() and not PreparedObject.load(args.out).category:
        raise Se3FlowError(f"{args.out} holds a prepared object. Choose another folder.")
    members = {str(folder): model for folder, model in models.items()}
    return {args.out: Category.of(members, args.up or "y", args.front or "x")}


def _images(args: Namespace, folder: Path, model: PreparedObject) -> Supply | None:
    """The folder's name says which of a data set's objects it is."""
    name = folder.resolve().name
    if args.bop:
        if not (match := re.fullmatch(r"obj_(\d+)", name)):
            raise Se3FlowError(f"With --bop, name {folder} after its number, as in obj_000005.")
        split = args.bop.resolve()
        return of_images(Dataset(split.parent, split.name), int(match[1]), model)
    if args.nocs:
        if name not in (numbers := {kind: number for number, kind in CLASSES.items()}):
            raise Se3FlowError(f"With --nocs, name {folder} after its class: {', '.join(numbers)}.")
        split = args.nocs.resolve()
        return of_images(NocsDataset(split, split.name), numbers[name], model)
    return None


def _summary(report: dict[str, Any]) -> str:
    score = report["held_out"]
    lines = [
        f"Unrefined samples on {score['views']} held-out {report['held_out_from']}: "
        f"{score['within_10deg_5cm']:.0%} within 10° and 5 cm; median errors "
        f"{score['median_rotation_error_deg']:.1f}° and {score['median_position_error_mm']:.1f} mm."
    ]
    if score["median_size_error"]:
        lines.append(f"The median error of the worst side is {score['median_size_error']:.1%}.")
    if report["resumed_at_step"]:
        lines.append(f"An unfinished run was resumed at step {report['resumed_at_step']}.")
    if "in_use" in report:
        lines.append(
            f"The {report['in_use']} flow is the better. The other is {report['other_flow']}."
        )
    return "\n".join([*lines, f"TensorBoard logs: {report['logs']}"])
