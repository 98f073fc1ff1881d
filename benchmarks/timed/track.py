"""Following mugs that all move in every frame."""

import tempfile
from functools import partial
from pathlib import Path

from se3flow_ros.pipeline.track import Tracker
from se3flow_ros.tracking.report import Shot, State
from timed import scenes
from timed.clock import SE3FLOW, clock, command

FRAMES = 30
CASES = (("640x480", 1), ("2K", 1), ("720p", 1), ("720p", 3), ("720p", 10))


def started(estimator, frame, masks):
    tracker, shot = Tracker(), Shot(frame, 0.0)
    for index, mask in enumerate(masks):
        tracker.add(f"mug{index}", estimator)
        tracker.offer(f"mug{index}", shot, mask)
    tracker.update(shot)
    return tracker


def step(tracker, frame, index):
    reports = tracker.update(Shot(frame, index / 30))
    assert all(report.state == State.TRACKING for report in reports.values())


def run(args):
    estimator = scenes.estimator(args)
    estimator.warm_up()
    for size, count in CASES:
        taken = [scenes.scene(scenes.SIZES[size], count, index) for index in range(FRAMES)]
        frames, masks = [frame for frame, *_ in taken], taken[0][1]
        tracker = started(estimator, frames[0], masks)
        jobs = [partial(step, tracker, frames[index], index) for index in range(1, FRAMES)]
        clock(f"A frame, {size}, {count} moving", jobs, warm=False)
        if size != "720p":
            with tempfile.TemporaryDirectory() as folder:
                scenes.save(Path(folder), frames, masks[0])
                files = [folder, "--mask", f"{folder}/mask.png", "--out", f"{folder}/poses.csv"]
                program = [*SE3FLOW, "track", "demo_mug", *files, "--device", args.device]
                command(f"`se3flow track`, {FRAMES} frames, {size}", program, 1)
