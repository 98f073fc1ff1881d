"""A GPU repeats a function's thousands of small steps in one launch, as a CUDA graph."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

Result = TypeVar("Result")
KEPT = 16
"""Recordings for each network. Each holds its memory on the GPU."""

_recordings: WeakKeyDictionary[nn.Module, OrderedDict[Any, "_Recording"]] = WeakKeyDictionary()
_lock = threading.Lock()


def constant(values: tuple[Any, ...], like: Tensor) -> Tensor:
    """Numbers on `like`'s device. They are sent there once, which a recording cannot do."""
    return _constant(values, like.device)


@torch.no_grad()
def replay(function: Callable[..., Result], network: nn.Module, *arguments: Any) -> Result:
    """`function(network, *arguments)`, for a frozen network that stays where it is.

    A GPU records it once for each set of shapes and plain values among the arguments. So it must
    never wait for the GPU: no reading of a tensor's value, and no shape that depends on one.
    """
    device = next(network.parameters()).device
    if device.type == "cpu":
        return function(network, *arguments)
    inputs: list[Any] = []

    def describe(value: Any) -> Any:
        inputs.append(value)
        return (value.shape, value.dtype) if isinstance(value, Tensor) else None

    key = function, _mapped(describe, arguments)
    # A recording's tensors serve callers in any mode and on any thread.
    with _lock, torch.inference_mode(False), torch.no_grad():
        known = _recordings.setdefault(network, OrderedDict())
        if key not in known:
            known[key] = _Recording(function, network, arguments, device)
            if len(known) > KEPT:
                known.popitem(last=False)
        known.move_to_end(key)
        return cast(Result, known[key].run(inputs))


def record(
    job: Callable[[], Any], generators: list[torch.Generator], device: torch.device
) -> tuple[Callable[[], None], Any]:
    """What does `job` again, and the result that it then overwrites."""
    with torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), _stream(device)
        # Later releases of torch find the generators themselves, and are dropping this call.
        for generator in generators if hasattr(graph, "register_generator_state") else ():
            graph.register_generator_state(generator)
        # Libraries load and take their memory in a first run, which must not be recorded.
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            job()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            result = job()
    return graph.replay, result


class _Recording:
    """It reads inputs of its own, into which each caller's are copied."""

    def __init__(
        self, function: Callable[..., Any], network: nn.Module, arguments: Any, device: torch.device
    ) -> None:
        self._inputs: list[Any] = []

        def own(value: Any) -> Any:
            self._inputs.append(
                value.clone() if isinstance(value, Tensor) else torch.Generator(device)
            )
            return self._inputs[-1]

        arguments = _mapped(own, arguments)
        generators = [one for one in self._inputs if not isinstance(one, Tensor)]
        self._again, self._result = record(
            lambda: function(network, *arguments), generators, device
        )

    def run(self, inputs: list[Any]) -> Any:
        pairs = list(zip(self._inputs, inputs, strict=True))
        for own, given in pairs:
            own.copy_(given) if isinstance(own, Tensor) else own.set_state(given.get_state())
        self._again()
        for own, given in pairs:
            if not isinstance(own, Tensor):
                given.set_state(own.get_state())
        return _mapped(Tensor.clone, self._result)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """With each tensor and generator changed, through tuples and dataclasses."""
    if isinstance(value, (Tensor, torch.Generator)):
        return change(value)
    if isinstance(value, tuple):
        return tuple(_mapped(change, part) for part in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {one.name: _mapped(change, getattr(value, one.name)) for one in fields(value)}
        return replace(value, **parts)
    return value


@cache
def _constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
