"""The paper's comparisons, each a table with one evaluation for a row."""

from dataclasses import dataclass, replace

from se3flow_ros.evaluation.run import Record
from se3flow_ros.pipeline.settings import EstimateConfig

STEPS = (1, 2, 3, 5, 10)
RAW = EstimateConfig(sampler="flow", selection="none", chamfer_share=0.4)
"""The paper's tables keep the best 40% of the samples."""


@dataclass(frozen=True)
class Row:
    """One condition."""

    name: str
    config: EstimateConfig
    tracking: bool = False
    """Whether it starts from the perturbed truth."""
    without: str = ""
    """The field of `TrainConfig` that its flows are trained without."""


def rows(experiment: str, categories: bool) -> list[Row]:
    """With `categories` there are no meshes, so no SDF and no search."""
    selections = ("none", "cluster", "chamfer", "sdf")[: 4 - categories]
    best = replace(RAW, selection=selections[-1])
    samplers = [Row(name, EstimateConfig(sampler=name)) for name in ("flow", "search", "auto")]
    return {
        "selection": [Row(name, replace(RAW, selection=name)) for name in selections],
        "steps": [
            *(Row(f"estimation-{steps}", replace(best, steps=steps)) for steps in STEPS),
            *(Row(f"tracking-{steps}", replace(RAW, steps=steps), True) for steps in STEPS),
        ],
        "colour": [Row("colour", RAW), Row("no-colour", RAW, without="colour")],
        "mask": [Row("mask", RAW), Row("no-mask", RAW, without="attention_mask")],
        "samplers": [Row("unrefined", best), *samplers[: 0 if categories else 3]],
    }[experiment]


def table(summaries: dict[str, Record]) -> str:
    """In Markdown: the rows' figures, then each object's share within 10 degrees and 5 cm."""
    first = next(iter(summaries.values()))
    limits = ("5deg_2cm", "5deg_5cm", "10deg_2cm", "10deg_5cm")
    heads = [f"{first['instances']} instances", "5° 2 cm", "5° 5 cm", "10° 2 cm", "10° 5 cm"]
    heads += [
        "Per second",
        *(f"Object {n} ({o['instances']})" for n, o in first["objects"].items()),
    ]
    lines = [heads, ["---"] * len(heads)]
    for name, one in summaries.items():
        objects = (f"{figures['10deg_5cm']:.1%}" for figures in one["objects"].values())
        rate = f"{1 / one['seconds_per_instance']:.1f}"
        lines.append([name, *(f"{one[limit]:.1%}" for limit in limits), rate, *objects])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
