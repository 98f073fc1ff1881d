"""An object's flow at work: raw samples of a view, and the paper's ways to choose among them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.field import load_field
from se3flow_ros.belief.kinship import check_kinship
from se3flow_ros.belief.posterior import Posterior
from se3flow_ros.belief.selection import best_by_distance, chamfer, largest_cluster, mean_pose
from se3flow_ros.belief.summary import summarise
from se3flow_ros.flow.checkpoint import load_flow, load_report
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.flow.sampler import Samples, sample_views
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.replay import replay
from se3flow_ros.sensing.observation import Observation

MEDIAN_NORM = 1.54
"""The median length of a standard normal vector in three dimensions."""
GPU_WINDOW, GPU_POSES = 320, 32
"""A GPU's windows and poses are padded to multiples of these, so one recording serves all."""


class Sampler:
    """Nothing here refines a pose. Networks run on the device; arguments are the host's."""

    def __init__(
        self, folder: Path, model: PreparedObject, dino: Dinov2, config: EstimateConfig
    ) -> None:
        self._model, self._dino, self._config = model, dino, config
        self._flow = load_flow(folder / FLOW_FILE, model).to(dino.device)
        if self._flow.config.image_size:
            dino.network.eval()
        self._field = (
            load_field(folder, model).to(dino.device) if config.selection == "sdf" else None
        )
        held_out = load_report(folder / FLOW_FILE)["held_out"]
        self.accuracy: float = held_out["within_10deg_5cm"]
        """The share of its samples that were right, on views that it was not trained on."""
        # Samples agree far more closely than they are right, so each is as wide as its usual error.
        turn = math.radians(held_out["median_rotation_error_deg"])
        move = held_out["median_position_error_mm"] / 1000
        self._covariance = (
            model.size.new_tensor([turn] * 3 + [move] * 3) / MEDIAN_NORM
        ).diag() ** 2

    def sample(self, seen: Observation, generator: torch.Generator) -> Poses:
        """Poses in the optical frame."""
        return self._run(seen, None, self._config.steps, generator).poses[0].to("cpu")

    def step(self, seen: Observation, last: Poses, steps: int, generator: torch.Generator) -> Poses:
        """The paper's tracking, from each of the poses `last`."""
        return self._run(seen, last, steps, generator).poses[0].to("cpu")

    def select(self, seen: Observation, generator: torch.Generator, last: Poses | None) -> Belief:
        """The belief by the config's selection. With `last`, of the poses tracked from those."""
        config = self._config
        drawn = self._run(seen, last, config.steps, generator)
        samples = drawn.poses[0].to("cpu")
        model = self._model.sized((drawn.size * drawn.frames.unit[0])[0].cpu().numpy())
        chosen = samples[:1]
        if config.selection in ("chamfer", "sdf"):
            points = seen.images.sample_cloud(1024, model.diameter, generator)[0][0]
            distance = self._distance(model)
            samples = samples[best_by_distance(samples, points, distance, config.chamfer_share)]
        if config.selection != "none":
            chosen = samples[largest_cluster(samples, model.symmetry)]
        best = mean_pose(fold(chosen, chosen.R[0], model.symmetry), chosen.p.new_ones(len(chosen)))
        if model.category:
            pose = drawn.frames.from_camera(best[None, None].to(self._dino.device))[0]
            dissent = float(drawn.votes.dissent(pose)) if drawn.votes else 1.0
            check_kinship(self._model, model, best, seen.images, dissent)
        count = len(samples)
        weights = best.p.new_full((count,), 1 / count)
        raw = Posterior(samples, weights, self._covariance.expand(count, 6, 6))
        return summarise(model, raw, count, generator, best, folded=config.selection == "belief")

    def _distance(self, model: PreparedObject) -> Callable[[Tensor], Tensor]:
        if (field := self._field) is None:
            return partial(chamfer, model)
        return lambda points: field(points.to(self._dino.device) / model.diameter).cpu()

    def _run(
        self, seen: Observation, last: Poses | None, steps: int, generator: torch.Generator
    ) -> Samples:
        device, seed = self._dino.device, int(torch.randint(1 << 62, (), generator=generator))
        images = seen.images.to(device)
        count = self._config.hypotheses if last is None else len(last)
        if device.type != "cpu":
            side = GPU_WINDOW * math.ceil(max(images.mask.shape) / GPU_WINDOW)
            images = images.padded(side, side)
            if last is not None:
                last = last[torch.arange(GPU_POSES * math.ceil(count / GPU_POSES)) % count]
        starts = count if last is None else last[None].to(device)
        generator, diameter = torch.Generator(device).manual_seed(seed), self._model.diameter
        drawn = replay(
            sample_views, self._flow, self._dino, images, diameter, starts, steps, generator
        )
        return replace(drawn, poses=drawn.poses[:, :count])
