"""Sampling grasps for a belief, testing each against its hypotheses, and ranking them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.geometry import alignment
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import clear_of_table, close_hand, fit_to_surface, room
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.grasping.judge import features
from se3flow_ros.grasping.network import GraspFlow
from se3flow_ros.grasping.pinches import from_above, sample_pinches
from se3flow_ros.grasping.sampler import sample_grasps
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.replay import replay
from se3flow_ros.robot import hand

PINCH_TRIES = 4000
PINCHES_TRIED = 64
FIRST_DRAWS, MOST_DRAWS = 6, 512
FINALISTS = 16
OBSTACLE_ROOM = 0.01
PALM_RISK = 0.02
GENTLENESS = 0.8
"""Log odds that the arm gains over the faster bench on which the judge learned. Set from
attempts on the tuning objects of benchmarks/grasps.py."""


@dataclass(frozen=True)
class GraspConfig:
    """How grasps are sampled."""

    samples: int = 384
    """Grasps drawn from the averaged field."""
    steps: int = 5
    """Runge-Kutta steps."""
    guidance: float = 2.0
    """Weight of the conditioned field against the unconditioned one."""
    pinches: bool = True
    """Whether pinches that are sampled on the mesh compete with the flow's grasps."""
    steepest_deg: float = 90.0
    """The steepest approach that is allowed; lower it to take an object from the side."""
    returned: int = 5
    """Reachable grasps in the answer, at most."""

    def __post_init__(self) -> None:
        if min(self.samples, self.steps, self.returned) < 1:
            raise Se3FlowError("Give at least one grasp sample, one step and one grasp to return.")


class GraspPlanner:
    """For one object, with beliefs in a frame that has z up.

    A category's typical shape is scaled to each belief's size.
    """

    @torch.no_grad()
    def __init__(
        self, flow: GraspFlow, model: PreparedObject, config: GraspConfig = GraspConfig()
    ) -> None:
        self._flow, self._model, self._config = flow, model, config
        self._pinches = sample_pinches(
            model, PINCH_TRIES, torch.Generator(model.device).manual_seed(0)
        )

    def check_width(self) -> None:
        """Refuse an object that the hand cannot close on, however it lies."""
        if not len(self._pinches):
            raise Se3FlowError(
                f"No part of the object fits the hand, which opens {hand.MAX_WIDTH * 1000:.0f} mm.",
                Code.TOO_WIDE,
            )

    @torch.no_grad()
    def plan(
        self,
        belief: Belief,
        reachable: Callable[[Grasp], bool],
        table_height: float = 0.0,
        obstacles: np.ndarray = np.zeros((0, 3)),
        seed: int = 0,
    ) -> list[Grasp]:
        """Reachable grasps, the likeliest first. `obstacles` (N, 3) are points of the scene."""
        if self._model.category:
            shape = replace(self._model.sized(belief.size), category=False)
            planner = GraspPlanner(self._flow, shape, self._config)
            return planner.plan(belief, reachable, table_height, obstacles, seed)
        self.check_width()
        generator = torch.Generator(self._model.device).manual_seed(seed)
        near = obstacles[
            np.linalg.norm(obstacles - belief.centre, axis=1) < 0.2 + self._model.diameter
        ]
        grasps, from_flow = self._propose(
            belief, table_height, self._pinches.p.new_tensor(near), generator
        )
        rough, _ = self._test(grasps, belief, FIRST_DRAWS, generator)

        finalists: dict[int, Grasp] = {}
        poses = grasps.numpy()
        for index in rough.argsort(descending=True)[: rough.count_nonzero()].tolist():
            # The hand is the same after half a turn, but the arm's reach is not.
            pair = (Grasp(poses[index] * [sign, sign, 1, 1], 0.0, 0.0) for sign in (1, -1))
            if grasp := next(filter(reachable, pair), None):
                finalists[index] = grasp
            if len(finalists) >= max(FINALISTS, self._config.returned):
                break
        if not finalists:
            # Only good grasps out of reach rule out that another view would help.
            code = Code.UNREACHABLE if rough.max() > 0.5 else Code.NO_GRASP
            raise Se3FlowError(f"The arm reaches none of {rough.count_nonzero()} grasps.", code)
        chances, widths = self._test(
            grasps[list(finalists)], belief, min(max(len(belief.poses), 64), MOST_DRAWS), generator
        )
        ranked = [
            Grasp(grasp.pose, width, chance, "flow" if index < from_flow else "mesh")
            for (index, grasp), width, chance in zip(
                finalists.items(), widths.tolist(), chances.tolist(), strict=True
            )
        ]
        return sorted(ranked, key=lambda grasp: -grasp.chance)[
            : min(self._config.returned, int(chances.count_nonzero()))
        ]

    def _propose(
        self, belief: Belief, table_height: float, obstacles: Tensor, generator: torch.Generator
    ) -> tuple[Poses, int]:
        """Grasps that clear the table and the scene, the flow's first, and how many those are."""
        model, config = self._model, self._config

        def allowed(grasps: Poses) -> Poses:
            grasps, clear = clear_of_table(grasps, table_height)
            grasps = grasps[
                clear & (-grasps.R[:, 2, 2] <= math.sin(math.radians(config.steepest_deg)) + 1e-6)
            ]
            if len(obstacles) and len(grasps):
                # The camera is left to the test of reach, which knows on which side it is.
                fingers, palm, _ = room(alignment.planar(grasps.inverse(), obstacles))
                grasps = grasps[fingers.minimum(palm) > OBSTACLE_ROOM]
            return grasps

        # The field is smooth, so hypotheses that lie close together can share one evaluation.
        few, shares = representatives(model, belief, 5, math.radians(15))
        grasps = replay(
            sample_grasps,
            self._flow,
            model.points[: self._flow.config.points],
            few,
            shares,
            config.samples,
            config.steps,
            config.guidance,
            generator,
            True,
        )
        grasps = grasps[grasps.R[:, 2, 2] < 0.2]
        if len(grasps):
            contact = close_hand(model, (few.inverse()[:, None] @ grasps[None]).flat())
            offset = shares @ contact.offset.view(len(few), -1)
            normals = (shares @ contact.normals.view(len(few), -1)).view(-1, 2, 3)
            grasps = allowed(fit_to_surface(grasps, offset, normals))
        from_flow = len(grasps)
        if config.pinches:
            placed = few[shares.argmax()] @ self._pinches
            for pinches in (placed, from_above(placed, generator)):
                grasps = grasps.join(allowed(pinches)[:PINCHES_TRIED])
        if not len(grasps):
            raise Se3FlowError("No grasp clears the table and the objects nearby.", Code.NO_GRASP)
        return grasps, from_flow

    def _test(
        self, grasps: Poses, belief: Belief, draws: int, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Each grasp's chance and width, over hypotheses that are drawn by weight and blurred.

        A grasp that must not be tried has a chance of 0.
        """
        model = self._model
        poses = model.centred(belief.samples(draws))
        blur = poses.p.new_tensor(belief.blur).repeat_interleave(3)
        luck = torch.randn((draws + 1) // 2, 6, generator=generator, device=model.device)
        # Opposite pairs, so that no side of the hand is tested by luck alone.
        poses = alignment.twisted(
            poses, blur * torch.stack([luck, -luck], 1).flatten(0, 1)[:draws], 1.0
        )
        local = (poses.inverse()[:, None] @ grasps[None]).flat()
        contact = close_hand(model, local)
        up = poses.R[:, 2].repeat_interleave(len(grasps), 0)
        odds = self._flow.judge(features(model, local, contact, up))[:, 0] + GENTLENESS
        chances = (odds.sigmoid() * (contact.width > 0)).view(draws, -1)
        widths = (chances * contact.width.view(draws, -1)).sum(0) / chances.sum(0).clamp(min=1e-9)
        # Pressing the palm on the object may still lift it, but would trip a real arm's reflex.
        presses = (contact.palm_room < 0).view(draws, -1).float().mean(0) > PALM_RISK
        chances = chances.mean(0).masked_fill(presses, 0.0)
        if not chances.any():
            raise Se3FlowError("No grasp holds the object without the palm on it.", Code.NO_GRASP)
        return chances, widths
