"""`se3flow evaluate`."""

import hashlib
import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from se3flow_ros.adapters.bop import Dataset, Detections
from se3flow_ros.cli import options
from se3flow_ros.evaluation import report
from se3flow_ros.evaluation.run import Evaluation, check_output
from se3flow_ros.objects.prepared import FLOW_FILE, OBJECT_FILE
from se3flow_ros.pipeline.perceive import EstimateConfig, Estimator


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Onboard what is missing, estimate, and write the results."""
    dataset, config = Dataset(args.dataset, args.split), options.configured(EstimateConfig, args)
    images, detections = dataset.images(), args.detections and Detections(args.detections)
    check_output(args.out)
    numbers = sorted({instance.number for image in images for instance in image.instances})
    folders = {n: (args.objects or args.out / "objects") / f"obj_{n:06d}" for n in numbers}
    if missing := [n for n in numbers if not (folders[n] / OBJECT_FILE).exists()]:
        from se3flow_ros.objects.mesh import read_mesh
        from se3flow_ros.objects.onboard import onboard

        for number in tqdm(missing, "onboarding", unit="object"):
            declared = dataset.symmetry(number)
            stated = declared if declared and declared.describe() != "none" else None
            onboard(read_mesh(dataset.mesh(number), "mm"), stated).save(folders[number])

    dino = options.dinov2(args)
    estimators = {number: Estimator(folder, dino, config) for number, folder in folders.items()}
    masks = args.detections.name if args.detections else "true"
    files = [folder / name for folder in folders.values() for name in (OBJECT_FILE, FLOW_FILE)]
    settings = {
        "data": str((dataset.root / dataset.split).resolve()),
        "options": {"masks": masks, "seed": args.seed, **asdict(config)},
        "objects or detections": _digest([*files, args.detections]),
    }
    evaluation = Evaluation(dataset, estimators, detections, args.seed)
    records = evaluation.run(images, args.out, settings, say)
    summary = report.summarise(records)
    (args.out / "summary.json").write_text(json.dumps(summary, indent=1))
    title = f"se3flow on {dataset.root.resolve().name} ({dataset.split})"
    (args.out / "report.html").write_text(
        report.page(title, settings, evaluation, images, records), "utf-8"
    )
    say(
        f"{summary['instances']} instances: {summary['10deg_5cm']:.1%} within 10° and 5 cm, "
        f"{summary['5deg_5cm']:.1%} within 5° and 5 cm. Report: {args.out / 'report.html'}"
    )
    return summary


def _digest(paths: list[Path | None]) -> str:
    """Of the files' contents, so that a resumed run cannot mix two versions of them."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes() if path and path.exists() else b"none")
    return digest.hexdigest()
