"""`se3flow experiment`."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from se3flow_ros.belief.field import FIELD_FILE
from se3flow_ros.cli import options
from se3flow_ros.cli.evaluate import testbed
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.evaluation.experiments import Row, rows, table
from se3flow_ros.flow.checkpoint import load_report
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import keep_freed_memory
from se3flow_ros.objects.prepared import FLOW_FILE, OBJECT_FILE, PreparedObject
from se3flow_ros.training.field import train_field
from se3flow_ros.training.pose_flow import TrainConfig, train_flow


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Train what is missing, evaluate each row, and print the table. A killed run resumes."""
    keep_freed_memory()
    bed, dino, summaries = testbed(args, say), options.dinov2(args), {}
    categories = any(PreparedObject.load(folder).category for folder in bed.folders.values())
    plan = [
        (row, {n: _trained(folder, row, args, dino, say) for n, folder in bed.folders.items()})
        for row in rows(args.name, categories)
    ]
    for row, folders in plan:
        out = args.out / args.name / row.name
        summaries[row.name] = bed.evaluate(
            out, dino, row.config, args.seed, folders, row.tracking, page=False
        )
    (args.out / args.name / "table.md").write_text(text := table(summaries), "utf-8")
    say(text)
    return summaries


def _trained(
    folder: Path, row: Row, args: Namespace, dino: Dinov2, say: Callable[[str], None]
) -> Path:
    """The folder of an object that has what the row needs. An ablated twin lies beside it."""
    config, model = options.configured(TrainConfig, args), PreparedObject.load(folder, dino.device)
    if row.without:
        option, full = f"no-{row.without.replace('_', '-')}", load_report(folder / FLOW_FILE)
        config = replace(config, preset=full.get("preset", "small"), minutes=full["minutes"])
        config = replace(config, **dict[str, Any]({row.without: False}))
        twin = (args.objects or args.out / "objects") / f"{folder.name}-{option}"
        if model.category and not (twin / FLOW_FILE).exists():
            raise Se3FlowError(f"Train {twin} first, as {folder} was but with --{option}.")
        if not (twin / OBJECT_FILE).exists():
            model.save(twin)
        folder = twin
    if not (folder / FLOW_FILE).exists():
        say(f"Training {folder} for {config.minutes:g} min.")
        train_flow(folder, model, dino, config)
    if row.config.selection == "sdf" and not (folder / FIELD_FILE).exists():
        train_field(folder, model, args.seed)
    return folder
