"""From a frame and a mask to a belief."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.evidence import Evidence, gather_evidence
from se3flow_ros.belief.fusion import Fusion
from se3flow_ros.belief.posterior import Candidates, Posterior, explore
from se3flow_ros.belief.presence import log_odds
from se3flow_ros.belief.search import Search
from se3flow_ros.belief.selection import distinct
from se3flow_ros.belief.study import Study
from se3flow_ros.belief.summary import summarise
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.camera import framing
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels.ready import load_all
from se3flow_ros.objects.prepared import FLOW_FILE, PreparedObject, find_object
from se3flow_ros.objects.render import render
from se3flow_ros.pipeline.sample import Sampler
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.observation import Observation, observe

EXPLAINED = 3.0
"""The log odds of the object's presence above which no further proposals are made."""
TRUSTED = 0.7
"""A flow whose held-out samples are right less often than this proposes after search."""
WARM_UP_PIXELS = 160


class Estimator:
    """Estimates the pose of one prepared object or category. Networks run on `dino`'s device."""

    def __init__(
        self, folder: str | Path, dino: Dinov2, config: EstimateConfig = EstimateConfig()
    ) -> None:
        folder = find_object(folder)
        self.model = model = PreparedObject.load(folder)
        if model.category and (config.sampler == "search" or config.selection == "sdf"):
            raise Se3FlowError(f"{folder} is a category. Search and `sdf` need the object's mesh.")
        load_all()
        self.dino, self.config, self._search = dino, config, Search(model)
        self.refines = config.selection == "belief" and not model.category
        """If not, each estimate is of one mask alone, and nothing is fused or tracked."""
        self._sampler: Sampler | None = None
        if (
            config.sampler == "flow"
            or not self.refines
            or (config.sampler == "auto" and (folder / FLOW_FILE).exists())
        ):
            self._sampler = Sampler(folder, model, dino, config)

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Estimate and track once, so that no frame waits for the device to start or to record."""
        model, distance = self.model, torch.tensor(4 * self.model.diameter)
        K, side = framing(distance, 2 * model.diameter, WARM_UP_PIXELS), WARM_UP_PIXELS
        pose = Poses(rotations.exp(torch.ones(1, 3)), F.pad(distance.view(1, 1), (2, 0)))
        colour, depth = (image[0].numpy() for image in render(model, pose, K, side, side))
        frame = Frame((255 * colour).astype(np.uint8), depth, Intrinsics(K.double().numpy()))
        for start in (None, model.in_mesh_frame(pose)[0]):
            with suppress(NotFound):
                self.estimate(frame, depth > 0, start=start)

    @torch.inference_mode()
    def estimate(
        self, frame: Frame, mask: np.ndarray, seed: int = 0, start: np.ndarray | None = None
    ) -> Belief:
        """The belief in the optical frame. Raises `NotFound` if the mask shows something else.

        With a (4, 4) pose to `start` from, the flow tracks from there and draws no samples.
        """
        last = None if start is None else self.model.centred(start[None])
        return self._believe(frame, mask, seed, lambda posterior: posterior, last)

    @torch.inference_mode()
    def fuse(
        self,
        fusion: Fusion,
        frame: Frame,
        mask: np.ndarray,
        T_base_camera: np.ndarray,
        at_rest: bool = True,
    ) -> Belief:
        """The belief in the base frame, from this view and those that `fusion` holds."""
        if not self.refines:
            return self.estimate(frame, mask).transformed(T_base_camera)
        camera = Poses.from_numpy(T_base_camera, self.model.device)
        return self._believe(
            frame, mask, 0, lambda posterior: fusion.add(posterior, camera, at_rest)
        )

    def _believe(
        self,
        frame: Frame,
        mask: np.ndarray,
        seed: int,
        then: Callable[[Posterior], Posterior],
        last: Poses | None = None,
    ) -> Belief:
        model = self.model
        generator = torch.Generator(model.device).manual_seed(seed)
        seen = observe(frame, mask, model.diameter)
        if self._sampler and not self.refines:
            return self._sampler.select(seen, generator, last)
        study = self.study(seen, generator, last)
        chance = study.presence()
        posterior = then(study.posterior)
        return summarise(model, posterior, self.config.hypotheses, generator, presence=chance)

    @torch.inference_mode()
    def study(
        self, seen: Observation, generator: torch.Generator, last: Poses | None = None
    ) -> Study:
        """All that one view says. `last` are poses from the frame before, which are tried first."""
        evidence = gather_evidence(seen, self.model.diameter, generator)
        return Study(self.model, evidence, self.candidates(evidence, generator, last))

    @torch.inference_mode()
    def flow_step(self, seen: Observation, last: Poses, generator: torch.Generator) -> Poses:
        """The paper's tracking step from each of the poses `last`; none without a flow."""
        return self._sampler.step(seen, last, 1, generator) if self._sampler else last[:0]

    def candidates(
        self, evidence: Evidence, generator: torch.Generator, last: Poses | None = None
    ) -> Candidates:
        """Refined poses from each source of proposals in turn, until one explains the view."""
        model, seen = self.model, evidence.observation
        sources: list[Callable[[], Poses]] = []
        if last is not None:
            sources.append(lambda: last.join(self.flow_step(seen, last, generator)))
        if self.config.sampler != "flow":
            sources += [
                partial(self._search.propose, evidence, generator, blind) for blind in (False, True)
            ]
        if last is None and self._sampler:
            place = 0 if self._sampler.accuracy >= TRUSTED else len(sources)
            sources.insert(place, partial(self._sampler.sample, seen, generator))
        found = explore(model, sources[0](), evidence, generator)
        for source in sources[1:]:
            if log_odds(model, found, evidence) > EXPLAINED:
                break
            kept = distinct(model, found.poses, found.fit.score, 12)
            found = explore(model, found.poses[kept].join(source()), evidence, generator)
        return found
