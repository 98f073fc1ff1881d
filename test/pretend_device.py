"""A second device for machines that have none. It computes on the CPU, and is as strict as CUDA."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

from se3flow_ros import replay

DEVICE, HOST = torch.device("xla", 0), torch.device("cpu")
T = torch.Tensor
COPIES = {T.copy_, T.data.__set__, torch._has_compatible_shallow_copy_type}
"""These take tensors from anywhere."""
WAITS = {T.item, T.tolist, T.__bool__, T.__float__, T.__int__, T.nonzero, T.cpu, T.new_tensor}
WAITS |= {torch.linalg.inv, torch.linalg.svd, torch.linalg.solve, torch.tensor}
"""These wait for the device, so no recording can hold them."""


class Generator(torch.Generator):
    def __new__(cls, device=HOST):
        return super().__new__(cls)

    def __init__(self, device=HOST):
        self.place = torch.device(device)

    device = property(lambda self: self.place)


class Strict(TorchFunctionMode):
    stored = WeakIdKeyDictionary()
    recording = False

    def place(self, value):
        if isinstance(value, T):
            return DEVICE if value.untyped_storage() in self.stored else HOST
        return value.device if isinstance(value, torch.Generator) else value

    def __torch_function__(self, call, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if self.recording and waits(call, args):
            raise RuntimeError(f"{call} waits for the device in a recording.")
        if call in (T.device.__get__, T.is_cpu.__get__):
            return self.place(args[0]) if call == T.device.__get__ else self.place(args[0]) == HOST
        if call in (T.numpy, T.__array__) and self.place(args[0]) == DEVICE:
            raise TypeError("A tensor on the device cannot be read by NumPy.")
        if call in COPIES or call is torch._C._nn._parse_to:
            return call(*args, **kwargs)
        if call in (T.to, T.cpu):
            return self.moved(call, args, kwargs)
        given = [one for one in tree_leaves((args, kwargs)) if isinstance(one, T | torch.Generator)]
        if call in (T.__getitem__, T.__setitem__) and self.place(args[0]) == DEVICE:
            given = [one for one in (args[0], *args[2:]) if isinstance(one, T)]
        if call is T.new_tensor:
            given = given[:1]
        # As on CUDA, a single number may stay on the host.
        places = {
            self.place(one)
            for one in given
            if not (isinstance(one, T) and one.dim() == 0 and self.place(one) == HOST)
        }
        if kwargs.get("device") is not None:
            drawn = {self.place(kwargs["generator"])} if kwargs.get("generator") else set()
            places, kwargs["device"] = {torch.device(kwargs["device"])} | drawn, HOST
        elif not any(isinstance(one, T) for one in given):
            places.add(HOST)
        if len(places) > 1:
            raise RuntimeError(f"{call} was given things on two devices.")
        result = call(*args, **kwargs)
        return tree_map(self.marked, result) if DEVICE in places else result

    def marked(self, value):
        if isinstance(value, T):
            self.stored[value.untyped_storage()] = True
        return value

    def moved(self, call, args, kwargs):
        tensor, others = args[0], [self.place(one) for one in (*args[1:], *kwargs.values())]
        named = [torch.device(one) for one in others if isinstance(one, str | torch.device)]
        target = HOST if call is T.cpu else (*named, self.place(tensor))[0]
        args, kwargs = tree_map(
            lambda one: HOST if isinstance(one, torch.device) else one, (args, kwargs)
        )
        result = call(*args, **kwargs)
        result = result if target == self.place(tensor) else result.clone()
        return self.marked(result) if target == DEVICE else result

    def record(self, job, generators, device):
        job()
        self.recording = True
        try:
            result = job()
        finally:
            self.recording = False

        def again():
            fresh = []
            replay._mapped(fresh.append, job())
            replay._mapped(lambda old: old.copy_(fresh.pop(0)), result)

        result = replay._mapped(T.clone, result)
        return again, result


def waits(call, args):
    if call in (T.__getitem__, T.__setitem__):
        index = args[1] if isinstance(args[1], tuple) else args[1:2]
        return any(isinstance(i, list) or getattr(i, "dtype", None) is torch.bool for i in index)
    return call in WAITS


@contextmanager
def pretending():
    strict = Strict()
    with patch("torch.Generator", Generator), patch.object(replay, "record", strict.record), strict:
        yield DEVICE
