"""From a frame and a mask to a belief."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.evidence import Evidence, gather_evidence
from se3flow_ros.belief.field import load_field
from se3flow_ros.belief.fusion import Fusion
from se3flow_ros.belief.posterior import Candidates, Posterior, explore
from se3flow_ros.belief.presence import log_odds
from se3flow_ros.belief.search import Search
from se3flow_ros.belief.selection import (
    best_by_distance,
    chamfer,
    distinct,
    largest_cluster,
    mean_pose,
)
from se3flow_ros.belief.study import Study
from se3flow_ros.belief.summary import summarise
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.checkpoint import load_flow
from se3flow_ros.flow.condition import Condition, Dinov2, make_condition
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.flow.sampler import sample_poses, step_from
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject, find_object
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.observation import Observation, observe

SAMPLERS = ("auto", "flow", "search")
EXPLAINED = 3.0
"""The log odds of the object's presence above which no further proposals are made."""
SELECTIONS = ("belief", "none", "cluster", "chamfer", "sdf")


@dataclass(frozen=True)
class EstimateConfig:
    """How poses are estimated."""

    hypotheses: int = 50
    """Poses that the flow samples and the belief reports."""
    steps: int = 5
    """Euler steps of the flow."""
    sampler: str = "auto"
    """`flow`, `search`, or `auto`: the flow if there is one, and search when that is not enough."""
    selection: str = "belief"
    """`belief` refines and weighs; `none`, `cluster`, `chamfer` and `sdf` choose among samples."""
    chamfer_share: float = 0.2
    """The share of samples that `chamfer` and `sdf` keep."""

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise Se3FlowError(f"The sampler '{self.sampler}' is not one of {SAMPLERS}.")
        if self.sampler == "search" and self.selection != "belief":
            raise Se3FlowError(
                f"The selection '{self.selection}' works on a flow's samples, not on search."
            )
        if self.selection not in SELECTIONS:
            raise Se3FlowError(f"The selection '{self.selection}' is not one of {SELECTIONS}.")
        if not (1 <= self.hypotheses <= 5000 and self.steps >= 1 and 0 < self.chamfer_share <= 1):
            raise Se3FlowError("Give 1 to 5000 hypotheses, 1 step or more, and a share up to 1.")


class Estimator:
    """Estimates the pose of one prepared object, on the device of `dino`."""

    def __init__(
        self, folder: str | Path, dino: Dinov2, config: EstimateConfig = EstimateConfig()
    ) -> None:
        folder = find_object(folder)
        self.model = PreparedObject.load(folder, dino.device)
        self.dino, self.config, self._search = dino, config, Search(self.model)
        self._flow: PoseFlow | None = None
        if (
            config.sampler == "flow"
            or config.selection != "belief"
            or (config.sampler == "auto" and (folder / FLOW_FILE).exists())
        ):
            self._flow = load_flow(folder / FLOW_FILE, self.model)
            if self._flow.config.image_size:
                dino.network.eval()
        self._distance: Callable[[Tensor], Tensor] = partial(chamfer, self.model)
        if config.selection == "sdf":
            field, size = load_field(folder, self.model), self.model.diameter
            self._distance = lambda points: field(points / size)

    @torch.no_grad()
    def estimate(self, frame: Frame, mask: np.ndarray, seed: int = 0) -> Belief:
        """The belief in the optical frame. Raises `NotFound` if the mask shows something else."""
        return self._believe(frame, mask, seed, lambda posterior: posterior)

    @torch.no_grad()
    def fuse(
        self,
        fusion: Fusion,
        frame: Frame,
        mask: np.ndarray,
        T_base_camera: np.ndarray,
        at_rest: bool = True,
    ) -> Belief:
        """The belief in the base frame, from this view and those that `fusion` holds."""
        if self.config.selection != "belief":
            return self.estimate(frame, mask).transformed(T_base_camera)
        camera = Poses.from_numpy(T_base_camera, self.model.device)
        return self._believe(
            frame, mask, 0, lambda posterior: fusion.add(posterior, camera, at_rest)
        )

    def _believe(
        self, frame: Frame, mask: np.ndarray, seed: int, then: Callable[[Posterior], Posterior]
    ) -> Belief:
        model = self.model
        generator = torch.Generator(model.device).manual_seed(seed)
        seen = observe(frame, mask, model.diameter, model.device)
        if self.config.selection != "belief":
            return self._select(seen, generator)
        study = self.study(seen, generator)
        chance = study.presence()
        posterior = then(study.posterior)
        return summarise(model, posterior, self.config.hypotheses, generator, presence=chance)

    @torch.no_grad()
    def study(
        self, seen: Observation, generator: torch.Generator, last: Poses | None = None
    ) -> Study:
        """All that one view says. `last` are poses from the frame before, which are tried first."""
        evidence = gather_evidence(seen, self.model.diameter, generator)
        return Study(self.model, evidence, self.candidates(evidence, generator, last))

    @torch.no_grad()
    def flow_step(self, seen: Observation, last: Poses, generator: torch.Generator) -> Poses:
        """The paper's tracking step from each of the poses `last`; none without a flow."""
        if self._flow is None:
            return last[:0]
        (condition, camera_view), size = self._condition(seen, generator), self.model.diameter
        start = camera_view.inverse() @ last
        ends = step_from(self._flow, condition, Poses(start.R[None], start.p[None] / size))
        return camera_view @ Poses(ends.R[0], ends.p[0] * size)

    def candidates(
        self, evidence: Evidence, generator: torch.Generator, last: Poses | None = None
    ) -> Candidates:
        """Refined poses from each source of proposals in turn, until one explains the view."""
        model, seen = self.model, evidence.observation
        sources: list[Callable[[], Poses]] = []
        if last is not None:
            sources.append(lambda: last.join(self.flow_step(seen, last, generator)))
        elif self._flow:
            sources.append(partial(self._sample, seen, generator))
        if self.config.sampler != "flow":
            sources += [
                partial(self._search.propose, evidence, generator, blind) for blind in (False, True)
            ]
        found = explore(model, sources[0](), evidence, generator)
        for source in sources[1:]:
            if log_odds(model, found, evidence) > EXPLAINED:
                break
            kept = distinct(model, found.poses, found.fit.score, 12)
            found = explore(model, found.poses[kept].join(source()), evidence, generator)
        return found

    def _select(self, seen: Observation, generator: torch.Generator) -> Belief:
        """The paper's way: choose among the flow's samples as they are."""
        model, config = self.model, self.config
        samples = self._sample(seen, generator)
        chosen = samples[:1]
        if config.selection in ("chamfer", "sdf"):
            points = seen.images.sample_cloud(1024, model.diameter, generator)[0][0]
            samples = samples[
                best_by_distance(samples, points, self._distance, config.chamfer_share)
            ]
        if config.selection != "none":
            chosen = samples[largest_cluster(samples, model.symmetry)]
        best = mean_pose(fold(chosen, chosen.R[0], model.symmetry), chosen.p.new_ones(len(chosen)))
        count = len(samples)
        raw = Posterior(
            samples, best.p.new_full((count,), 1 / count), best.p.new_zeros(count, 6, 6)
        )
        return summarise(model, raw, count, generator, best)

    def _sample(self, seen: Observation, generator: torch.Generator) -> Poses:
        assert self._flow is not None
        condition, camera_view = self._condition(seen, generator)
        poses = sample_poses(
            self._flow, condition, self.config.hypotheses, self.config.steps, generator
        )
        return camera_view @ Poses(poses.R[0], poses.p[0] * self.model.diameter)

    def _condition(self, seen: Observation, generator: torch.Generator) -> tuple[Condition, Poses]:
        assert self._flow is not None
        return make_condition(
            seen.images, self.dino, self._flow.config, self.model.diameter, generator
        )
