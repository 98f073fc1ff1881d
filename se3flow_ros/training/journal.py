"""What a training run leaves on disk while it lasts: a checkpoint, and TensorBoard's logs."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from se3flow_ros.storage import Format

FORMAT = Format("training checkpoint", 1)
CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A network and its optimisers, part of the way."""

    arrays: dict[str, np.ndarray]
    seconds: float
    steps: int

    @staticmethod
    def of(
        network: nn.Module, optimisers: Sequence[Optimizer], seconds: float, steps: int
    ) -> "Checkpoint":
        """As they are now."""
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for number, optimiser in enumerate(optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
        return Checkpoint({k: v.cpu().numpy() for k, v in tensors.items()}, seconds, steps)

    def restore(self, network: nn.Module, optimisers: Sequence[Optimizer]) -> None:
        """The reverse of `of`."""
        weights: dict[str, Any] = {}
        states: list[dict[int, dict[str, Any]]] = [{} for _ in optimisers]
        for key, array in self.arrays.items():
            owner, name = key.split("/", 1)
            if owner == "network":
                weights[name] = torch.tensor(array)
            else:
                index, name = name.split("/")
                # The file holds a single number as a list of one.
                value = torch.tensor(array.reshape(()) if name == "step" else array)
                states[int(owner)].setdefault(int(index), {})[name] = value
        network.load_state_dict(weights)
        for optimiser, state in zip(optimisers, states, strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


class Journal:
    """A folder under `root` for each set of `settings`, so no run resumes or spoils another."""

    def __init__(self, root: Path, name: str, settings: dict[str, Any]) -> None:
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
        self.folder = root / f"{name}-{digest[:8]}"
        self._path, self._settings = self.folder / CHECKPOINT_FILE, settings

    def last(self) -> Checkpoint | None:
        """Where an unfinished run stood."""
        if not self._path.exists():
            return None
        arrays, facts = FORMAT.read(self._path)
        return Checkpoint(arrays, facts["seconds"], facts["steps"])

    def save(self, checkpoint: Checkpoint) -> None:
        """Replace the last checkpoint in one step."""
        self.folder.mkdir(parents=True, exist_ok=True)
        facts = {"seconds": checkpoint.seconds, "steps": checkpoint.steps, **self._settings}
        FORMAT.write(self._path, checkpoint.arrays, facts)

    def log(self, step: int, **values: float) -> None:
        """Points on TensorBoard's curves."""
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)

    def finish(self) -> None:
        """The result is safe elsewhere. The logs stay."""
        self._writer.close()
        self._path.unlink(missing_ok=True)

    @cached_property
    def _writer(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(str(self.folder), flush_secs=10)
