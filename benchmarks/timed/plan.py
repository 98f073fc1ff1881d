"""Views and grasps for a mug that hides its handle."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from se3flow_ros.belief.summary import representatives
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.network import SCALE, load_grasp_flow
from se3flow_ros.grasping.planner import GraspPlanner
from se3flow_ros.grasping.sampler import averaged_field, prior
from se3flow_ros.views.planner import ViewPlanner
from timed import scenes
from timed.clock import clock, ratio


def resampled(belief, count):
    return replace(belief, poses=belief.samples(count), weights=np.full(count, 1 / count))


@torch.no_grad()
def fields(flow, model, belief):
    poses = model.centred(belief.samples(50))
    cloud = model.points[: flow.config.points]
    cloud = SCALE * (cloud - cloud.mean(0))
    grasps = prior((384,), torch.Generator(model.device).manual_seed(0))
    places = SCALE * (poses.p - poses.p.mean(0))

    def each():
        latents = flow.encode(cloud @ poses.R.mT)
        moved = Poses(grasps.R.expand(50, -1, -1, -1), grasps.p - places[:, None])
        return lambda: [part.mean(0) for part in flow(latents, moved, 0.5)]

    def merged():
        few, shares = representatives(model, belief, 5, np.radians(15))
        few = Poses(few.R, SCALE * (few.p - poses.p.mean(0)))
        return averaged_field(flow, cloud, few, shares, 2.0)

    whole = partial(averaged_field, flow, cloud, Poses(poses.R, places), places.new_ones(50), 2.0)
    slow = clock("Encoding 50 posed clouds", [each] * 9)
    ratio("Making the field", slow, clock("The averaged field of 50", [whole] * 9))
    slow = clock("Those clouds' field at 384 grasps", [lambda: each()()] * 9)
    ours = clock("The planner's field at 384 grasps", [lambda: merged()(grasps, 0.5)] * 9)
    ratio("Making and reading it", slow, ours)


def run(args):
    estimator = scenes.estimator(args)
    frame, masks, camera = scenes.scene(scenes.SIZES["720p"], azimuth=1.2 + np.pi)
    belief = estimator.estimate(frame, masks[0]).transformed(camera)
    model = scenes.MUG.to(estimator.dino.device)
    flow = load_grasp_flow(model.device)
    fields(flow, model, belief)
    views, grasps = ViewPlanner(model), GraspPlanner(flow, model)
    for count in (50, 500, 5000):
        many = resampled(belief, count)
        clock(f"Views, {count:,} hypotheses", [partial(views.rank, many, lambda _: 0.0)] * 9)
        clock(f"Grasps, {count:,} hypotheses", [partial(grasps.plan, many, lambda _: True)] * 5)

    from se3flow_ros.pipeline.local import LocalSenses, Skills
    from se3flow_ros.robot.panda import T_TCP_CAMERA
    from se3flow_ros.sim.arm import SimArm
    from se3flow_ros.sim.camera import SimCamera
    from se3flow_ros.sim.world import World

    camera, skills = SimCamera(world := World(0)), Skills(estimator, views, grasps)
    senses = LocalSenses(camera, SimArm(world), T_TCP_CAMERA, lambda _: camera.true_mask(), skills)
    belief = senses.look("mug")
    clock("Views that the arm reaches", [partial(senses.rank_views, "mug", belief)] * 9)
    clock("Grasps that the arm reaches", [partial(senses.plan_grasps, "mug", belief)] * 5)
    camera.close()
