"""Sampling grasps for a belief, testing each against its hypotheses, and ranking them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.grasping.contact import Contact, close_hand
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.grasping.network import GraspFlow
from se3flow_ros.grasping.sampler import sample_grasps
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand


@dataclass(frozen=True)
class GraspConfig:
    """How grasps are sampled."""

    samples: int = 128
    """Grasps drawn from the averaged field."""
    steps: int = 6
    """Runge-Kutta steps."""
    guidance: float = 2.0
    """Weight of the conditioned field against the unconditioned one."""
    returned: int = 10
    """Reachable grasps in the answer, at most."""


@torch.no_grad()
def plan_grasps(
    flow: GraspFlow,
    model: PreparedObject,
    belief: Belief,
    reachable: Callable[[Grasp], bool],
    config: GraspConfig = GraspConfig(),
    seed: int = 0,
) -> list[Grasp]:
    """Reachable grasps, the best first, for a belief in a frame with z up."""
    generator = torch.Generator(model.device).manual_seed(seed)
    # The field is smooth, so hypotheses that lie close together can share one evaluation.
    few, shares = representatives(model, belief, 12, math.radians(8))
    grasps = sample_grasps(
        flow, model.points, few, shares, config.samples, config.steps, config.guidance, generator
    )
    # Centred on what it holds, the hand does not drag the object sideways as it closes.
    offsets = shares @ _contacts(model, few, grasps).offset
    grasps = Poses(grasps.R, grasps.p + offsets[:, None] * grasps.R[..., 1])

    poses, weights = representatives(model, belief, 50, math.radians(1.5))
    contacts = _contacts(model, poses, grasps)
    chances = (weights @ contacts.holds.float()).clamp(max=1)
    widths = weights @ (contacts.width * contacts.holds) / chances.clamp(min=1e-6)
    # Among about equally likely grasps: the least twist by gravity about the line between the
    # pads, which only friction resists, and the most room on either side of the open hand.
    lever = weights @ poses.p - grasps.p
    twist = (torch.linalg.cross(lever, grasps.R[..., 1])[:, 2]).abs() / model.diameter
    merit = chances - 0.1 * twist - 0.05 * widths / hand.MAX_WIDTH
    order = [index for index in merit.argsort(descending=True).tolist() if chances[index] > 0]
    if not order:
        raise Se3FlowError(
            f"None of {config.samples} sampled grasps holds the object.", Code.NO_GRASP
        )

    # The hand is the same after half a turn, but the arm's reach is not.
    candidates = (
        Grasp(grasps[i].numpy() * [sign, sign, 1, 1], float(widths[i]), float(chances[i]))
        for i in order
        for sign in (1, -1)
    )
    found = list(islice(filter(reachable, candidates), config.returned))
    if not found:
        raise Se3FlowError(f"The arm reaches none of {len(order)} grasps.", Code.UNREACHABLE)
    return found


def _contacts(model: PreparedObject, poses: Poses, grasps: Poses) -> Contact:
    """Every grasp against every pose, as (poses, grasps)."""
    local = poses.inverse()[:, None] @ grasps[None]
    contact = close_hand(model, local.flat())
    columns: list[Tensor] = list(vars(contact).values())
    return Contact(*(column.view(len(poses), -1) for column in columns))
