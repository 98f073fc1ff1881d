"""One self-contained HTML page about an evaluation."""

import base64
import io
from collections.abc import Iterator
from html import escape

import numpy as np
from matplotlib.figure import Figure

from se3flow_ros.adapters.annotated import Image
from se3flow_ros.belief.belief import Belief
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.evaluation import metrics, plots
from se3flow_ros.evaluation.run import Evaluation, Record

CASES = 8
COLUMNS = {
    "instances": ("Instances", "d"),
    "found": ("Found", "d"),
    "5deg_2cm": ("5° 2 cm", ".1%"),
    "5deg_5cm": ("5° 5 cm", ".1%"),
    "10deg_2cm": ("10° 2 cm", ".1%"),
    "10deg_5cm": ("10° 5 cm", ".1%"),
    "add_s": ("ADD(-S)", ".1%"),
    "mssd_recall": ("MSSD recall", ".1%"),
    "mspd_recall": ("MSPD recall", ".1%"),
    "nll": ("NLL", ".2f"),
    "coverage": ("Coverage", ".1%"),
    "mode_recall": ("Mode recall", ".1%"),
    "size_error": ("Size error", ".1%"),
}
CALIBRATION = {
    "calibration_error": ("Expected calibration error", ".3f"),
    "brier": ("Brier score", ".3f"),
    "brier_gain": ("Below the best constant's by", ".0%"),
    "right_and_sure": ("Right poses above 0.9", ".1%"),
    "wrong_and_sure": ("Wrong poses above 0.9", "d"),
}
LEGEND = (
    "Errors are modulo symmetry, and distances are at the centre of the bounding box. An instance "
    "that was not found is wrong, at confidence 0. ADD(-S): within a tenth of the diameter. MSSD "
    "and MSPD: the mean over BOP's ten thresholds. NLL: of the true rotation; a uniform guess has "
    "2.29. Coverage: one of the 50 samples is within 10° and 5 cm. Mode recall: one mode's pose is."
    " Size error, for a category: the median, of the box's diagonal."
)
STYLE = (
    "body{font:15px system-ui;max-width:1150px;margin:2em auto;padding:0 1em;color:#222}"
    "table{border-collapse:collapse}img{max-width:100%}"
    "th,td{padding:.3em .5em;text-align:right;white-space:nowrap;border-bottom:1px solid #ddd}"
    "figure{display:inline-block;width:550px;max-width:100%;margin:0 8px 1em 0;vertical-align:top}"
)


def summarise(records: list[Record]) -> Record:
    """The figures of all instances, and of each object's."""
    instances = [instance for record in records for instance in record["instances"]]
    if not instances:
        raise Se3FlowError("No image shows any of the objects that it lists.")
    objects = {
        str(number): metrics.overall([one["score"] for one in instances if one["object"] == number])
        for number in sorted({instance["object"] for instance in instances})
    }
    seconds = sum(record["seconds"] for record in records) / len(instances)
    return {
        **metrics.overall([one["score"] for one in instances]),
        "seconds_per_instance": seconds,
        "objects": objects,
    }


def page(
    title: str, settings: Record, evaluation: Evaluation, images: list[Image], records: list[Record]
) -> str:
    """The report. The cases that it shows are estimated again."""
    summary = summarise(records)
    cases = [
        (image, one)
        for image, record in zip(images, records, strict=True)
        for one in record["instances"]
    ]
    scores = [one["score"] for _, one in cases]
    worst = np.argsort(-metrics.column(scores, "mssd", 1.0), kind="stable")[:CASES]
    unsure = [
        i for i in np.argsort(metrics.column(scores, "confidence"), kind="stable") if i not in worst
    ]
    rows = {
        "All": summary,
        **{f"Object {number}": row for number, row in summary["objects"].items()},
    }
    options = ", ".join(f"{name}: {value}" for name, value in settings["options"].items())
    return "\n".join([
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{STYLE}</style><h1>{escape(title)}</h1>",
        f"<p>{escape(options)}. {summary['seconds_per_instance'] * 1000:.0f} ms an instance.</p>",
        f"<h2>Accuracy</h2>{_table(COLUMNS, rows)}<p>{LEGEND}</p>",
        f"<h2>Reliability of the confidence</h2>{_table(CALIBRATION, {'All': summary})}",
        _embed(_reliability(scores), "Reliability diagram"),
        "<h2>Worst cases</h2>",
        "<p>White: the best pose. Yellow: samples. Magenta and crosses: the truth.</p>",
        *_cases(evaluation, [cases[i] for i in worst]),
        "<h2>Least sure of the rest</h2>",
        *_cases(evaluation, [cases[i] for i in unsure[: CASES // 2]]),
        "</html>",
    ])  # fmt: skip


def _table(columns: dict[str, tuple[str, str]], rows: dict[str, Record]) -> str:
    columns = {k: v for k, v in columns.items() if any(r[k] is not None for r in rows.values())}
    lines = ["<tr><th>" + "".join(f"<th>{label}" for label, _ in columns.values())]
    for name, row in rows.items():
        cells = (
            "n/a" if row[key] is None else format(row[key], form)
            for key, (_, form) in columns.items()
        )
        lines.append(f"<tr><th>{name}" + "".join(f"<td>{cell}" for cell in cells))
    return f"<table>{''.join(lines)}</table>"


def _reliability(scores: list[dict[str, float]]) -> Figure:
    bins = metrics.reliability(
        metrics.column(scores, "confidence", 0.0), metrics.within(scores, 10, 5)
    )
    figure = Figure(figsize=(5, 4.4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="Confidence (labels count instances)", ylabel="Share within 10° and 5 cm"
    )
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--")
    axes.plot(*np.array(bins).T[:2], marker="o")
    for confidence, share, count in bins:
        axes.annotate(
            str(count), (confidence, share), (-8, 6), textcoords="offset points", fontsize=8
        )
    axes.margins(0.07)
    return figure


def _cases(evaluation: Evaluation, cases: list[tuple[Image, Record]]) -> Iterator[str]:
    for image, entry in cases:
        frame, number, figures = image.frame(), entry["object"], entry["score"]
        outcome = evaluation.estimate(image, frame, number)[0][entry["index"]]
        [instance] = [one for one in image.instances if one.index == entry["index"]]
        truth = instance.truth
        belief, model = (
            outcome if isinstance(outcome, Belief) else None,
            evaluation.estimators[number].model,
        )
        if belief is not None:
            truth = evaluation.shape(instance).nearest_copy(truth, belief.pose)
        figure = Figure(figsize=(6.4, 2.7), layout="constrained")
        grid = figure.add_gridspec(1, 2, width_ratios=(2, 3))
        plots.draw_hypotheses(figure.add_subplot(grid[0]), frame, model, belief, truth)
        if belief is not None:
            plots.draw_rotations(
                figure.add_subplot(grid[1], projection="mollweide"),
                belief,
                plots.FACING_THE_CAMERA,
                truth,
            )
        verdict = f"not found. {entry.get('reason')}"
        if figures:
            verdict = (
                f"off by {figures['angle_deg']:.1f}° and {figures['distance'] * 1000:.0f} mm, "
                f"confidence {figures['confidence']:.2f}"
            )
        caption = escape(f"Scene {image.scene}, image {image.number}, object {number}: {verdict}")
        yield f"<figure>{_embed(figure, caption)}<figcaption>{caption}</figcaption></figure>"


def _embed(figure: Figure, description: str) -> str:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=90)
    encoded = base64.b64encode(data.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
