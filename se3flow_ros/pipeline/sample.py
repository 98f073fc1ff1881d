"""An object's flow at work: raw samples of a view, and the paper's ways to choose among them."""

import math
from collections.abc import Callable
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
from se3flow_ros.flow.condition import Dinov2, ViewFrames, make_condition
from se3flow_ros.flow.network import Encoding
from se3flow_ros.flow.sampler import TRACKING_TIME, integrate, sample_poses
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import fold
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.sensing.observation import Observation

MEDIAN_NORM = 1.54
"""The median length of a standard normal vector in three dimensions."""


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
        return self._sample(*self._encode(seen, generator), generator)

    def step(self, seen: Observation, last: Poses, steps: int, generator: torch.Generator) -> Poses:
        """The paper's tracking, from each of the poses `last`."""
        return self._step(*self._encode(seen, generator), last, steps)

    def select(self, seen: Observation, generator: torch.Generator, last: Poses | None) -> Belief:
        """The belief by the config's selection. With `last`, of the poses tracked from those."""
        config, (encoding, frames) = self._config, self._encode(seen, generator)
        if last is None:
            samples = self._sample(encoding, frames, generator)
        else:
            samples = self._step(encoding, frames, last, config.steps)
        model = self._model.sized((encoding.size * frames.unit[0])[0].cpu().numpy())
        chosen = samples[:1]
        if config.selection in ("chamfer", "sdf"):
            points = seen.images.sample_cloud(1024, model.diameter, generator)[0][0]
            distance = self._distance(model)
            samples = samples[best_by_distance(samples, points, distance, config.chamfer_share)]
        if config.selection != "none":
            chosen = samples[largest_cluster(samples, model.symmetry)]
        best = mean_pose(fold(chosen, chosen.R[0], model.symmetry), chosen.p.new_ones(len(chosen)))
        if model.category:
            votes = encoding.votes
            pose = frames.from_camera(best[None, None].to(self._dino.device))[0]
            dissent = float(votes.dissent(pose)) if votes else 1.0
            check_kinship(self._model, model, best, seen.images, dissent)
        count = len(samples)
        weights = best.p.new_full((count,), 1 / count)
        raw = Posterior(samples, weights, self._covariance.expand(count, 6, 6))
        return summarise(model, raw, count, generator, best, folded=config.selection == "belief")

    def _distance(self, model: PreparedObject) -> Callable[[Tensor], Tensor]:
        if (field := self._field) is None:
            return partial(chamfer, model)
        return lambda points: field(points.to(self._dino.device) / model.diameter).cpu()

    def _encode(self, seen: Observation, generator: torch.Generator) -> tuple[Encoding, ViewFrames]:
        images, generator = seen.images.to(self._dino.device), self._on_device(generator)
        condition, frames = make_condition(
            images, self._dino, self._flow.config, self._model.diameter, generator
        )
        return self._flow.encode(condition), frames

    def _sample(self, encoding: Encoding, frames: ViewFrames, generator: torch.Generator) -> Poses:
        count, steps = self._config.hypotheses, self._config.steps
        samples = sample_poses(self._flow, encoding, count, steps, self._on_device(generator))
        return frames.to_camera(samples)[0].to("cpu")

    def _step(self, encoding: Encoding, frames: ViewFrames, last: Poses, steps: int) -> Poses:
        start = frames.from_camera(last[None].to(self._dino.device))
        ends = integrate(self._flow, encoding, start, TRACKING_TIME, steps)
        return frames.to_camera(ends)[0].to("cpu")

    def _on_device(self, generator: torch.Generator) -> torch.Generator:
        seed = int(torch.randint(1 << 62, (), generator=generator))
        return torch.Generator(self._dino.device).manual_seed(seed)
