"""Open3D's registration and ICP beside ours, on the rendered benchmarks or else on the demo mug.

They take turns, object by object, so that a change in the machine's pace meets both.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import groupby

import open3d as o3d
import tracking
from baselines import Baselines

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.errors import NotFound
from timed import scenes
from timed.clock import peak_memory, ratio, row, timed

EVERY = 7
"""Of the scenes' images, one in so many is taken."""


def instances(args):
    if not args.scenes:
        yield "demo_mug", scenes.views(scenes.SIZES["640x480"], 24)
        return
    views = defaultdict(list)
    for image in list(Dataset(args.scenes).images())[::EVERY]:
        frame = image.frame()
        for one in image.instances:
            views[args.objects / f"obj_{one.number:06d}"].append((frame, image.mask(one)))
    yield from views.items()


def sequences(args):
    if not args.sequences:
        taken = [scenes.scene(scenes.SIZES["640x480"], step=step) for step in range(40)]
        frames, masks = [one[0] for one in taken], [one[1][0] for one in taken]
        yield "demo_mug", frames, masks, scenes.estimator(args).estimate(frames[0], masks[0]).pose
        return
    for _, images in groupby(Dataset(args.sequences).images(), lambda image: image.scene):
        images = list(images)
        masks, first = [one.mask(one.instances[0]) for one in images], images[0].instances[0]
        folder = args.objects / f"obj_{first.number:06d}"
        yield folder, [one.frame() for one in images], masks, first.truth


def attempt(method, frame, mask):
    with suppress(NotFound, RuntimeError):
        method(frame, mask)


def report(name, seconds):
    ours, theirs = (row(method, times, peak_memory()) for method, times in seconds.items())
    ratio(name, theirs, ours)


def run(args):
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    scenes.estimator(args).warm_up()
    seconds = defaultdict(list)
    for folder, views in instances(args):
        ours = scenes.estimator(args, folder, sampler="search")
        methods = {"Search": ours.estimate, "FPFH + RANSAC + ICP": Baselines(ours.model).fpfh}
        for name, method in methods.items():
            seconds[name] += [timed(partial(attempt, method, *view)) for view in views]
    report("Search", seconds)

    seconds = defaultdict(list)
    for folder, frames, masks, start in sequences(args):
        ours = scenes.estimator(args, folder, sampler="search")
        methods = {
            "A tracking step": tracking.ours(ours, frames, masks[0], None),
            "Point-to-plane ICP": tracking.icp(ours.model, frames, masks, start),
        }
        for name, steps in methods.items():
            seconds[name] += [timed(partial(next, steps)) for _ in frames][1:]
    report("Tracking", seconds)
