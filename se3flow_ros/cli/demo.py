"""`se3flow demo`: the whole loop in one process."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from typing import Any

from se3flow_ros.cli import options
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.evaluation.story import SETTLED, Story
from se3flow_ros.objects.prepared import DEMO_MUG
from se3flow_ros.pipeline.local import LocalSenses, Skills
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.pipeline.pick import PickConfig, Picker
from se3flow_ros.robot.panda import T_TCP_CAMERA
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.user_things import thing_of
from se3flow_ros.sim.world import LiftJudge, World
from se3flow_ros.storage import ASSETS

NAME = "object"


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Draw a box around the object in the first image, look, and grasp."""
    skills = Skills.of(Estimator(args.object or ASSETS / DEMO_MUG, options.dinov2(args)))
    thing = None
    if args.object not in (None, DEMO_MUG):
        say("Setting the object on the table. The first time, that can take a minute.")
        thing = thing_of(skills.estimator.model)
    world = World(args.seed, thing)
    judge, story = LiftJudge(), Story(skills.estimator.model, say)
    arm = SimArm(world, lambda: judge.watch(world, world.data.time))
    result: dict[str, Any] = {"seed": args.seed}
    with closing(SimCamera(world)) as camera:
        box = Prompt.around(camera.true_mask())
        senses = LocalSenses(
            camera, arm, T_TCP_CAMERA, MaskTracker(options.sam2(args), box).update, skills
        )
        senses.on_sighting = story.saw
        picker = Picker(arm, senses)
        picker.report = lambda phase: say(f"  {phase}")
        try:
            skills.grasps.check_width()
            belief = senses.look(NAME)
            while belief.confidence < SETTLED and len(story.sightings) <= PickConfig.most_views:
                try:
                    story.ranked(picker.move_to_best_view(NAME, belief))
                except Se3FlowError as error:
                    if error.code != Code.NO_VIEW_HELPS:
                        raise
                    break
                belief = senses.look(NAME)
            story.grasp, _ = picker.grasp(NAME, look_first=True, belief=belief)
            result["chance"] = story.grasp and story.grasp.chance
        except Se3FlowError as error:
            result |= {"code": error.code.name, "reason": str(error)}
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
