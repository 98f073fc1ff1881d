"""The processes that `torchrun` started, or this one alone."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    """Each member trains on views of its own. Only the leader reads checkpoints and writes."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this process is the leader."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the team, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor) / self.size)

    def share(self, value: Value) -> Value:
        """The leader's value. The other machines need not see its disk."""
        box: list[Any] = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]


@contextmanager
def joined(device: torch.device) -> Iterator[tuple[Team, torch.device]]:
    """The team, and this process's own GPU in place of `device` where that is one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(), device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # Gloo in torch 2.9 greets on stdout, where `--json` allows nothing else.
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size()), device
        # A process that ends while its last exchange is being tidied away is aborted.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
