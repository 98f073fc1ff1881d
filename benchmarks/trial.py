"""One simulated scene, seen once, from which several conditions each go on."""

import copy
import time
from dataclasses import replace

import numpy as np
import torch

from se3flow_ros.belief.summary import representatives
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.evaluation.metrics import Shape
from se3flow_ros.frames.poses import orbit
from se3flow_ros.grasping.grasp import LIFT, Grasp
from se3flow_ros.grasping.network import load_grasp_flow
from se3flow_ros.grasping.planner import GraspConfig
from se3flow_ros.grasping.sampler import sample_grasps
from se3flow_ros.pipeline.cell import Cell, CellConfig
from se3flow_ros.pipeline.local import LocalSenses
from se3flow_ros.pipeline.pick import Picker
from se3flow_ros.pipeline.plan import grasps_in
from se3flow_ros.robot.panda import T_TCP_CAMERA
from se3flow_ros.sim.arm import SimArm
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import LiftJudge

NAME = "object"
FLOW = load_grasp_flow(torch.device("cpu"))


class Trial:
    """The simulator's masks stand in for SAM2's."""

    def __init__(self, world, skills):
        self.world, self.skills, self.camera = world, skills, SimCamera(world)
        self.rng, self.model = np.random.default_rng([world.seed, 2]), skills.estimator.model
        self.judge = LiftJudge()
        self.arm = SimArm(world, lambda: self.judge.watch(world, world.data.time))
        self.senses = LocalSenses(
            self.camera, self.arm, T_TCP_CAMERA, lambda _: self.camera.true_mask(), skills
        )
        self.first = self.miss = None
        try:
            self.first = self.senses.look(NAME)
        except Se3FlowError as error:
            self.miss = error
        self._start = copy.copy(world.data), self.arm, self.senses
        self._truth = world.true_pose()

    def run(self, condition):
        """The record of `condition(self)`, from the state after the first look."""
        world, (data, arm, senses) = self.world, self._start
        world.data.qvel[:], world.data.ctrl[:] = data.qvel, data.ctrl
        world.set_state(data.qpos)
        shared = (world.model, world.data, self.camera, self.skills, self.model)
        self.arm, self.senses = copy.deepcopy((arm, senses), {id(part): part for part in shared})
        self.judge, self.picker = LiftJudge(), Picker(self.arm, self.senses)
        self.record = record = {"code": "OK", "views": 0}
        execute = self.picker.execute

        def noting(name, belief, grasps, force=0.0):
            cell = self.cell(belief)
            grasp = next((g for g in grasps if cell.route_to_grasp(name, g, LIFT)), grasps[0])
            record.update(
                chance=grasp.chance, source=grasp.source, side=bool(grasp.pose[2, 2] > -0.7)
            )
            return execute(name, belief, [grasp], force)

        self.picker.execute = noting
        self.senses.on_sighting = lambda _: record.update(views=record["views"] + 1)
        try:
            if self.miss:
                raise self.miss
            condition(self)
        except Se3FlowError as error:
            record |= {"code": error.code.name, "reason": str(error)}
        record |= {"lifted": self.judge.lifted, "collisions": sorted(self.judge.collisions)}
        if belief := self.senses.known().get(NAME):
            shape = Shape(np.zeros((1, 3)), np.array(self.model.centre), 1.0, belief.symmetry)
            record["covered"] = bool(shape.is_right(belief.samples(50), self._truth).any())
            record["settled"] = bool(
                belief.confidence >= 0.95 and shape.is_right(belief.pose[None], self._truth)[0]
            )
            record["first_confidence"] = self.first.confidence
        return record

    def cell(self, belief):
        return Cell(CellConfig(), self.arm.joints(), {NAME: belief}, self.senses.measured())

    def plan(self, planner, belief):
        start = time.perf_counter()
        grasps = grasps_in(self.cell(self.first), planner, NAME, belief, LIFT)
        self.record["seconds"] = time.perf_counter() - start
        return grasps


def best_pose_only(belief):
    return replace(belief, poses=belief.pose[None], weights=np.ones(1), blur=(0.0, 0.0))


def whole_policy(planner):
    """The `grasp` action as it ships, with this planner."""

    def condition(trial):
        trial.senses.plan_grasps = lambda name, belief: grasps_in(
            trial.cell(belief), planner, name, belief, LIFT
        )
        trial.picker.grasp(NAME, look_first=True, belief=trial.first)

    return condition


def one_view(planner, single=False):
    """The likeliest grasp, whatever its chance, for the belief or for its best pose alone."""
    return lambda trial: trial.picker.execute(
        NAME,
        trial.first,
        trial.plan(planner, best_pose_only(trial.first) if single else trial.first),
    )


def forced(planner):
    """The planner's grasp whose chance is nearest to a random number."""

    def condition(trial):
        wanted, grasps = trial.rng.random(), trial.plan(planner, trial.first)
        trial.picker.execute(
            NAME, trial.first, sorted(grasps, key=lambda g: abs(g.chance - wanted))
        )

    return condition


def untested(single):
    """The paper's experiment: the flow's first sample that the arm can reach, as it comes."""

    def condition(trial):
        belief, config = best_pose_only(trial.first) if single else trial.first, GraspConfig()
        poses, weights = representatives(trial.model, belief, 12, np.radians(8))
        generator = torch.Generator().manual_seed(trial.world.seed)
        samples = sample_grasps(
            FLOW, trial.model.points, poses, weights, 32, config.steps, config.guidance, generator
        )
        grasps = (
            Grasp(pose * [s, s, 1, 1], 0.0, np.nan) for pose in samples.numpy() for s in (1, -1)
        )
        cell = trial.cell(trial.first)
        if not (grasp := next((g for g in grasps if cell.route_to_grasp(NAME, g, LIFT)), None)):
            raise Se3FlowError("No sample is reachable.", Code.UNREACHABLE)
        trial.picker.execute(NAME, trial.first, [grasp])

    return condition


def second_view(choice):
    """One more view: the `planner`'s, a `random` reachable one, or a quarter `orbit` on."""

    def condition(trial):
        if choice == "planner":
            start = time.perf_counter()
            trial.senses.rank_views(NAME, trial.first)
            trial.record["seconds"] = time.perf_counter() - start
            trial.picker.move_to_best_view(NAME, trial.first)
        else:
            centre, cell = trial.first.centre, trial.cell(trial.first)
            x, y, _ = trial.world.data.camera("wrist").xpos - centre
            turns = [
                (np.arctan2(y, x) + side * np.pi / 2, up)
                for up in (0.61, 0.87, 1.13)
                for side in (1, -1)
            ]
            angles = (
                turns
                if choice == "orbit"
                else trial.rng.uniform([0, 0.61], [2 * np.pi, 1.4], (50, 2))
            )
            views = (orbit(centre, 0.28 + trial.model.diameter / 2, *pair) for pair in angles)
            view = next((view for view in views if cell.route_to_view(view, T_TCP_CAMERA)), None)
            if view is None:
                raise Se3FlowError("No such view is reachable.", Code.UNREACHABLE)
            trial.picker.move_to_view(view)
        trial.senses.look(NAME)

    return condition
