"""Gradient descent against the clock."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm


def fit(network: nn.Module, loss: Callable[[], Tensor], minutes: float, rate: float) -> int:
    """Lower `loss` for this long, leave the network frozen and return the number of steps.

    The learning rate follows the clock, so any machine ends with a settled network.
    """
    # Muon orthogonalises the hidden layers' updates; it does not suit thin input and output layers.
    hidden = [p for p in network.parameters() if p.dim() == 2 and min(p.shape) >= 32]
    others = [p for p in network.parameters() if all(p is not q for q in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    budget, start, steps, recent = 60 * minutes, time.monotonic(), 0, 0.0
    layout = "training {bar} {elapsed} of " + f"{minutes:g} min" + "{postfix}"
    with tqdm(total=budget, bar_format=layout, mininterval=2) as progress:
        while (elapsed := time.monotonic() - start) < budget:
            steps += 1
            value = loss()
            network.zero_grad()
            value.backward()
            if nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
                for optimiser in optimisers:
                    share = min(steps / 30, 1.0, 1.5 * (1 - elapsed / budget))
                    optimiser.param_groups[0]["lr"] = rate * share
                    optimiser.step()
                recent += (value.item() - recent) / min(steps, 100)
            progress.set_postfix_str(f"step {steps}, loss {recent:.3f}", refresh=False)
            progress.update(elapsed - progress.n)
    network.eval().requires_grad_(False)
    return steps
