"""`se3flow track`."""

import re
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from se3flow_ros.adapters.bag import Bag, BagNames, is_bag
from se3flow_ros.adapters.bop import HEADER, result_rows
from se3flow_ros.adapters.folder import ImageFolder
from se3flow_ros.cli import options
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.pipeline.settings import EstimateConfig, check_count
from se3flow_ros.tracking.report import State


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Follow the objects through a recording. Files are checked before any network is loaded."""
    check_count(len(args.objects))
    source: Bag | ImageFolder
    if is_bag(args.source):
        source = Bag(args.source, options.configured(BagNames, args), args.camera, args.depth_scale)
        if source.fixed_frame:
            say(f"The camera's motion is taken from /tf, against {source.fixed_frame}.")
    else:
        source = ImageFolder(args.source, args.camera, args.depth_scale, args.fps)
    first = next(shots := iter(source))
    # These take seconds to import, for which a bad file should not wait.
    from se3flow_ros.networks import model_folder
    from se3flow_ros.objects.prepared import find_object
    from se3flow_ros.pipeline.detect import UNSHOWN
    from se3flow_ros.pipeline.perceive import Estimator
    from se3flow_ros.pipeline.track import Tracker
    from se3flow_ros.sensing.sam2 import MaskTracker, Prompt

    folders = [find_object(name) for name in args.objects]
    sam2, dino = options.sam2(args), options.dinov2(args)
    mask = options.given_mask(args, first.frame, sam2)
    tracker, config = Tracker(sam2, seed=args.seed), options.configured(EstimateConfig, args)
    if mask is None:
        model_folder(dino.name)
    try:
        model_folder(sam2.config.model)
    except Se3FlowError as error:
        if args.sam2:
            raise
        say(f"Going on without SAM2. {error}")
        tracker.segmenter = None

    numbers = dict(zip(_names(folders), _numbers(folders), strict=True))
    estimators = {folder: Estimator(folder, dino, config) for folder in set(folders)}
    for name, folder in zip(numbers, folders, strict=True):
        tracker.add(name, estimators[folder])
    leader = next(iter(numbers))
    categories = [estimators[folder].model.category for folder in folders]
    if any(categories[1:]) or (categories[0] and mask is None):
        raise Se3FlowError(f"{UNSHOWN} That is for the first object, so name the category first.")
    masks = None
    if mask is not None and categories[0]:
        masks = MaskTracker(sam2, Prompt.around(mask))
    elif mask is not None:
        tracker.offer(leader, first, mask)
    scene = int(name) if (name := args.source.resolve().name).isdecimal() else 0
    states, seconds = {name: Counter[State]() for name in numbers}, 0.0
    with ExitStack() as stack:
        table = stack.enter_context(stack.enter_context(_replacing(args.out)).open("w"))
        video = None
        if args.video:
            from se3flow_ros.evaluation.video import Overlay

            models = {n: estimators[f].model for n, f in zip(numbers, folders, strict=True)}
            path = stack.enter_context(_replacing(args.video))
            video = stack.enter_context(closing(Overlay(path, args.fps, models)))
        print(HEADER, file=table)
        progress = stack.enter_context(
            tqdm(chain([first], shots), total=len(source), unit="frame", mininterval=1)
        )
        for index, shot in enumerate(progress):
            start = time.perf_counter()
            reports = tracker.update(shot)
            if masks:
                reports[leader] = tracker.sample(leader, shot, masks.update(shot.frame.colour))
            seconds += (spent := time.perf_counter() - start)
            if index == 0 and (complaint := tracker.complaint(leader)):
                say(f"The first mask was not used. {complaint}")
            for name, report in reports.items():
                states[name][report.state] += 1
                if belief := report.belief:
                    key = scene, index, numbers[name]
                    print(*result_rows(*key, [belief.pose], belief.confidence, spent), file=table)
            progress.set_postfix_str(
                " ".join(r.state.name.lower() for r in reports.values()), False
            )
            if video:
                video.add(shot.frame, reports)

    for name, counts in states.items():
        shares = ", ".join(f"{counts[state]} {state.name.lower()}" for state in sorted(counts))
        lack = "" if counts[State.TRACKING] else f" {reports[name].reason}"
        say(f"{name} (obj_id {numbers[name]}): {shares}.{lack}")
    if (frames := index + 1) < len(source):
        say(f"{len(source) - frames} colour images had no depth of their stamp and were left out.")
    say(f"{frames} frames at {frames / seconds:.0f} a second. Poses: {args.out}")
    return {
        "frames": frames,
        "seconds": seconds,
        "objects": [
            {"name": name, "obj_id": numbers[name], **{s.name.lower(): counts[s] for s in State}}
            for name, counts in states.items()
        ],
    }


def _names(folders: list[Path]) -> list[str]:
    names = [folder.resolve().name for folder in folders]
    distinct = len(set(names)) == len(names)
    return names if distinct else [f"{name} {place}" for place, name in enumerate(names, 1)]


def _numbers(folders: list[Path]) -> list[int]:
    """BOP's numbers where the folders' names give distinct ones, and otherwise 1, 2 and so on."""
    matches = [re.fullmatch(r"obj_(\d+)", folder.resolve().name) for folder in folders]
    numbers = [int(match[1]) for match in matches if match]
    return numbers if len(set(numbers)) == len(folders) else list(range(1, len(folders) + 1))


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A run that stops early leaves the old file whole, and its own work beside it."""
    partial = path.with_suffix(f".partial{path.suffix}")
    try:
        yield partial
    except Se3FlowError as error:
        raise Se3FlowError(f"{error} The frames before it are in {partial}.") from error
    partial.replace(path)
