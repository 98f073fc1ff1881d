"""From a frame and a mask to a belief."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from se3flow_ros.belief import selection
from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.posterior import Posterior, infer
from se3flow_ros.belief.summary import summarise
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.checkpoint import load_flow
from se3flow_ros.flow.condition import Dinov2, make_condition
from se3flow_ros.flow.sampler import sample_poses
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject, find_object
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.observation import Observation, observe

SELECTIONS = ("belief", "none", "cluster", "chamfer")


@dataclass(frozen=True)
class EstimateConfig:
    """How poses are estimated."""

    hypotheses: int = 50
    """Poses that the flow samples and the belief reports."""
    steps: int = 5
    """Euler steps of the flow."""
    selection: str = "belief"
    """`belief` refines and weighs; `none`, `cluster` and `chamfer` choose among raw samples."""
    chamfer_share: float = 0.2
    """The share of samples that `chamfer` keeps."""

    def __post_init__(self) -> None:
        if self.selection not in SELECTIONS:
            raise Se3FlowError(f"The selection '{self.selection}' is not one of {SELECTIONS}.")
        if not (1 <= self.hypotheses <= 5000 and self.steps >= 1 and 0 < self.chamfer_share <= 1):
            raise Se3FlowError("Give 1 to 5000 hypotheses, 1 step or more, and a share up to 1.")


class Estimator:
    """Estimates the pose of one prepared object."""

    def __init__(
        self, folder: str | Path, dino: Dinov2, config: EstimateConfig = EstimateConfig()
    ) -> None:
        folder = find_object(folder)
        self.model = PreparedObject.load(folder, dino.device)
        self._flow = load_flow(folder / FLOW_FILE, self.model)
        self._dino, self._config = dino, config

    @torch.no_grad()
    def estimate(self, frame: Frame, mask: np.ndarray, seed: int = 0) -> Belief:
        """The belief in the optical frame. Raises `NotFound` if the mask shows something else."""
        model, config = self.model, self._config
        generator = torch.Generator(model.device).manual_seed(seed)
        seen = observe(frame, mask, model.diameter, 1024, generator)
        samples = self._sample(seen, generator)
        if config.selection == "belief":
            return summarise(
                model, infer(model, samples, seen, generator), config.hypotheses, generator
            )

        chosen = samples[:1]
        if config.selection == "chamfer":
            samples = samples[
                selection.best_by_chamfer(samples, seen.points, model, config.chamfer_share)
            ]
        if config.selection != "none":
            chosen = samples[selection.largest_cluster(samples)]
        best = selection.mean_pose(chosen, chosen.p.new_ones(len(chosen)))
        count = len(samples)
        raw = Posterior(
            samples, best.p.new_full((count,), 1 / count), best.p.new_zeros(count, 6, 6)
        )
        return summarise(model, raw, count, generator, best)

    def _sample(self, seen: Observation, generator: torch.Generator) -> Poses:
        sizes, diameter = self._flow.config, self.model.diameter
        condition, camera_view = make_condition(
            seen.images, self._dino, sizes.image_size, sizes.points, diameter, generator
        )
        poses = sample_poses(
            self._flow, condition, self._config.hypotheses, self._config.steps, generator
        )
        return camera_view @ Poses(poses.R[0], poses.p[0] * diameter)
