"""The whole loop in simulation, with sensor noise and hand-eye error. Run it again to resume.

python benchmarks/grasps.py SUITE OUT --objects DIR [--trials N] [--tuning] [--part I/N]

DIR holds the objects that benchmarks/poses.py prepares for the rendered scenes.
"""

import argparse
import json
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
import trial as conditions
from scipy.stats import binomtest
from tqdm import tqdm

from se3flow_ros.evaluation.metrics import reliability
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.grasping.planner import GraspConfig, GraspPlanner
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import DEMO_MUG, MUG_CATEGORY, PreparedObject, find_object
from se3flow_ros.pipeline.local import Skills
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sim.user_things import thing_of
from se3flow_ros.sim.world import World

TRIALS = {
    "mug": 200,
    "shown": 100,
    "side": 100,
    "objects": 240,
    "views": 120,
    "screened": 120,
    "round": 20,
    "category": 40,
}
REPORTED = (3, 4, 7, 8, 10, 12, 13, 14, 15, 18, 21, 101)
TUNED = (5, 9, 19, 106, 111, 202)
CLUTTER = (1, 2, 6, 16, 202, 204)
SLIM_MUG = Mug(foot_radius=0.027, rim_radius=0.03, height=0.11)
DINO = Dinov2(torch.device("cpu"))


class Suites:
    """Each gives a trial's object, its world, and the conditions."""

    def __init__(self, objects, out, tuning):
        self._objects, self._out, self._tuning = objects, out, tuning
        self.skills, self.thing, self.planner = (
            cache(self._skills),
            cache(self._thing),
            cache(self._planner),
        )

    def mug(self, seed):
        planner = self.planner(DEMO_MUG)
        return DEMO_MUG, World(seed), {
            "belief": conditions.one_view(planner),
            "best pose": conditions.one_view(planner, single=True),
            **self.shown(None)[2],
        }  # fmt: skip

    def shown(self, seed):
        untested = {
            "averaged flow": conditions.untested(False),
            "single flow": conditions.untested(True),
        }
        return DEMO_MUG, seed is not None and World(seed, handle=(-1) ** seed * 1.6), untested

    def side(self, seed):
        planner = self.planner("slim", steepest_deg=35.0)
        pair = {
            "belief": conditions.one_view(planner),
            "best pose": conditions.one_view(planner, single=True),
        }
        return "slim", World(seed, self.thing("slim"), handle=0.0), pair

    def objects(self, seed):
        numbers = TUNED if self._tuning else REPORTED
        name = numbers[seed % len(numbers)]
        return name, World(seed, self.thing(name), self._clutter(seed)), {
            "default": conditions.whole_policy(self.planner(name)),
            "flow only": conditions.whole_policy(self.planner(name, pinches=False)),
            "forced": conditions.forced(self.planner(name, pinches=False, samples=64, returned=24)),
        }  # fmt: skip

    def views(self, seed, clutter=()):
        name = (DEMO_MUG, "slim")[seed % 2]
        choices = {
            choice: conditions.second_view(choice) for choice in ("planner", "random", "orbit")
        }
        return name, World(seed, self.thing(name), clutter, handle=0.0), choices

    def screened(self, seed):
        return self.views(seed, self._clutter(seed))

    def round(self, seed):
        name = (203, 204)[seed % 2]
        return (
            name,
            World(seed, self.thing(name)),
            {"default": conditions.whole_policy(self.planner(name))},
        )

    def category(self, seed):
        world = World(seed, self.thing((DEMO_MUG, "slim")[seed % 2]), handle=0.0)
        return MUG_CATEGORY, world, {"default": conditions.whole_policy(self.planner(MUG_CATEGORY))}

    def _clutter(self, seed):
        return [
            self.thing(int(n))
            for n in np.random.default_rng(seed).choice(CLUTTER, 3, replace=False)
        ]

    def _folder(self, name):
        folder = self._objects / f"obj_{name:06d}" if isinstance(name, int) else name
        if name == "slim" and not (folder := self._out / name).exists():
            onboard([SLIM_MUG.mesh()]).save(folder)
        return find_object(folder)

    def _skills(self, name):
        return Skills.of(Estimator(self._folder(name), DINO))

    def _thing(self, name):
        if name == DEMO_MUG:
            return None
        model = PreparedObject.load(self._folder(name))
        return thing_of(model, SLIM_MUG.convex_parts() if name == "slim" else None)

    def _planner(self, name, **options):
        skills = self.skills(name)
        return (
            GraspPlanner(conditions.FLOW, skills.estimator.model, GraspConfig(**options))
            if options
            else skills.grasps
        )


def cause(record):
    if record["collisions"] or record["code"] == "FAULT":
        return "collision"
    if record["code"] == "NOT_FOUND" or not record.get("covered"):
        return "perception"
    return "slip" if record["code"] in ("OK", "EMPTY_HAND") else "planning"


def share(outcomes):
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)} of {len(outcomes)} = {np.mean(outcomes):.1%} ({low:.1%} to {high:.1%})"


def calibration_error(records):
    chances, lifted = (
        np.array([record[key] for record in records]) for key in ("chance", "lifted")
    )
    error = sum(abs(c - r) * n for c, r, n in reliability(chances, lifted)) / len(records)
    return f"{error:.3f} over {len(records)} attempts, {np.sum(chances < 0.7)} of them below 0.7"


def report(suite, rows):
    groups, attempts = defaultdict(list), []
    for row in rows:
        for name, record in row["conditions"].items():
            groups[name].append(record | {"object": row["object"]})
    for name, records in groups.items():
        if suite in ("views", "screened"):
            ambiguous = [r["settled"] for r in records if r.get("first_confidence", 1) < 0.9]
            print(f"{name}: settled {share(ambiguous)}")
        else:
            failures, tried = (
                [r for r in records if not r["lifted"]],
                [r for r in records if "chance" in r],
            )
            print(f"{name}: lifted {share([r['lifted'] for r in records])}")
            print(
                "  failures:",
                dict(Counter(map(cause, failures))),
                dict(Counter(r["object"] for r in failures)),
            )
            print("  from the side", sum(r["side"] for r in tried), end="; ")
            print("sources", dict(Counter(r["source"] for r in tried)))
            if judged := [r for r in tried if np.isfinite(r["chance"])]:
                print("  calibration error", calibration_error(judged))
                attempts += judged
        seconds = [r["seconds"] for r in records if "seconds" in r]
        timing = f"; planning {np.median(seconds):.2f} s" if seconds else ""
        contacts, views = (sum(bool(r[key]) for r in records) for key in ("collisions", "views"))
        print(f"  trials with contacts {contacts}, with extra views {views}{timing}")
    if attempts:
        print("calibration error of all conditions", calibration_error(attempts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=TRIALS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--objects", type=Path, required=True)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--tuning", action="store_true", help="other seeds and other objects")
    parser.add_argument("--part", default="0/1", help="a share of the trials, for each process")
    parser.add_argument("--only", nargs="+", metavar="CONDITION", help="leave out the others")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    journal, suites = args.out / f"{args.suite}.jsonl", Suites(args.objects, args.out, args.tuning)
    journal.touch()

    def rows():
        return [json.loads(line) for line in journal.read_text().splitlines()]

    (part, parts), first = map(int, args.part.split("/")), 1200 if args.tuning else 7200
    seeds = range(first + part, first + (args.trials or TRIALS[args.suite]), parts)
    for seed in tqdm(
        sorted(set(seeds) - {row["seed"] for row in rows()}), args.suite, mininterval=10
    ):
        name, world, tried = getattr(suites, args.suite)(seed)
        trial = conditions.Trial(world, suites.skills(name))
        row = {
            "seed": seed,
            "object": name,
            "conditions": {k: trial.run(v) for k, v in tried.items() if k in (args.only or tried)},
        }
        trial.camera.close()
        with journal.open("a") as file:
            file.write(json.dumps(row) + "\n")
    report(args.suite, rows())


if __name__ == "__main__":
    main()
