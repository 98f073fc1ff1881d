"""`se3flow demo`: the whole loop in one process."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from typing import Any

from se3flow_ros.cli import options
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.evaluation.story import Story
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.pipeline.local import LocalSenses
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.pick import Picker
from se3flow_ros.robot.panda import T_TCP_CAMERA
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.scene import IMAGE_SIZE
from se3flow_ros.sim.world import LiftJudge, World
from se3flow_ros.storage import ASSETS


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Click on the middle of the first image, look, and grasp."""
    estimator = Estimator(ASSETS / DEMO_MUG, options.dinov2(args))
    tracker = MaskTracker(options.sam2(args), Prompt((IMAGE_SIZE[1] / 2, IMAGE_SIZE[0] / 2)))
    world, judge, story = World(args.seed), LiftJudge(), Story(estimator.model, say)
    arm = SimArm(world, lambda: judge.watch(world, world.data.time))
    result: dict[str, Any] = {"seed": args.seed}
    with closing(SimCamera(world)) as camera:
        senses = LocalSenses(camera, arm, T_TCP_CAMERA, tracker.update, estimator)
        senses.on_sighting = story.saw
        picker = Picker(arm, senses)
        picker.report = lambda phase: say(f"  {phase}")
        try:
            result["chance"] = picker.grasp("object", look_first=True)[0].chance
        except Se3FlowError as error:
            result["reason"] = str(error)
            say(f"Stopped: {error}")
        story.end(judge)
        if args.picture:
            story.save(args.picture, camera.picture("room"), judge)
    return result | {
        "lifted": judge.lifted,
        "height": judge.height,
        "views": len(story.sightings),
        "confidences": [seen.belief.confidence for seen in story.sightings],
        "spreads": [seen.belief.spread() for seen in story.sightings],
    }
