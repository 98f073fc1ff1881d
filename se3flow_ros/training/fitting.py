"""Gradient descent against the clock."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

from se3flow_ros.training.journal import Checkpoint, Journal
from se3flow_ros.training.muon import Muon
from se3flow_ros.training.team import Team

CHECKPOINT_SECONDS = 30.0
LOG_STEPS = 20


def fit(
    network: nn.Module,
    loss: Callable[[], Tensor],
    minutes: float,
    rate: float,
    journal: Journal | None = None,
    start: Checkpoint | None = None,
    team: Team = Team(),
) -> int:
    """Lower `loss` for this long, leave the network frozen and return the number of steps.

    The learning rate follows the clock, so any machine ends with a settled network. The time that
    `start` took counts. All of a `team` must begin with the same weights.
    """
    parameters = list(network.parameters())
    # Muon orthogonalises the hidden layers' updates; it does not suit thin input and output layers.
    hidden = [p for p in parameters if p.dim() == 2 and min(p.shape) >= 32]
    others = [p for p in parameters if all(p is not q for q in hidden)]
    optimisers = [
        Muon(hidden, rate),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    budget, elapsed, steps, recent = 60 * minutes, 0.0, 0, 0.0
    if start:
        start.restore(network, optimisers)
        elapsed, steps = start.seconds, start.steps
    origin, saved, first = time.monotonic() - elapsed, elapsed, steps
    layout = "training {bar} {n:.0f} of {total:.0f} s{postfix}"
    with tqdm(
        total=budget, initial=elapsed, bar_format=layout, mininterval=2, disable=not team.leads
    ) as progress:
        while elapsed < budget:
            steps += 1
            value = loss()
            network.zero_grad()
            value.backward()
            # The clock is averaged too, so that all take the same steps and stop together.
            facts = torch.stack([value.detach(), value.new_tensor(time.monotonic() - origin)])
            team.average([facts, *(p.grad for p in parameters if p.grad is not None)])
            share = min(steps / 30, 1.0, 1.5 * (1 - elapsed / budget))
            mean, elapsed = facts.tolist()
            if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = rate * share
                    optimiser.step()
                recent += (mean - recent) / min(steps - first, 100)
            if journal and team.leads and steps % LOG_STEPS == 0:
                journal.log(steps, loss=recent, learning_rate=rate * share, seconds=elapsed)
            if journal and team.leads and elapsed - saved > min(CHECKPOINT_SECONDS, budget / 8):
                journal.save(Checkpoint.of(network, optimisers, saved := elapsed, steps))
            progress.set_postfix_str(f"step {steps}, loss {recent:.3f}", refresh=False)
            progress.update(min(elapsed, budget) - progress.n)
    network.eval().requires_grad_(False)
    return steps
