"""From a frame and a mask to a belief."""

import tempfile
from functools import partial
from pathlib import Path

from se3flow_ros.networks import describe_device
from timed import scenes
from timed.clock import SE3FLOW, clock, command, note


def run(args):
    search = scenes.estimator(args, sampler="search")
    note(f"Networks run on {describe_device(search.dino.device)}")
    for size, shape in (scenes.SIZES | {"27 megapixels": (3928, 6982)}).items():
        views = scenes.views(shape, 8 if shape[0] < 2000 else 1)
        clock(f"Search, {size}", [partial(search.estimate, *view) for view in views * 5])
        if size in ("640x480", "2K"):
            with tempfile.TemporaryDirectory() as folder:
                files = scenes.save(Path(folder), [views[0][0]], views[0][1])
                program = [*SE3FLOW, "estimate", "demo_mug", *files, "--device", args.device]
                command(f"`se3flow estimate`, {size}", program, 3)
    views = scenes.views(scenes.SIZES["720p"])
    for sampler, count in (("search", 5000), ("flow", 50), ("flow", 500), ("flow", 5000)):
        estimate = scenes.estimator(args, sampler=sampler, hypotheses=count).estimate
        jobs = [partial(estimate, *view) for view in views * (3 if count < 5000 else 1)]
        clock(f"{sampler.title()}, 720p, {count:,} hypotheses", jobs)
