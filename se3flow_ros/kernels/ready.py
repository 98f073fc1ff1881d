"""Compiling every kernel ahead of the first pose. As a program, it compiles a share of them."""

import importlib
import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from se3flow_ros import kernels
from se3flow_ros.kernels.jit import cache_folder, kernel, writable

MOST_HELPERS = 4


def every_kernel() -> list[kernel]:
    """In a fixed order."""
    names = (f"{kernels.__name__}.{one.name}" for one in pkgutil.iter_modules(kernels.__path__))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, kernel)))


def compiled() -> bool:
    """Whether the cache holds them all."""
    return len(list(cache_folder().glob("*.nbi"))) >= len(every_kernel())


@contextmanager
def compiling() -> Iterator[None]:
    """Other processes fill the cache while the block runs. They are waited for at its end."""
    count = 0 if compiled() or not writable() else min(os.cpu_count() or 1, MOST_HELPERS)
    if count:
        print("Compiling se3flow's kernels for this machine, once.", file=sys.stderr, flush=True)
    helpers = [
        subprocess.Popen([sys.executable, "-m", __name__, str(first), str(count)])
        for first in range(count)
    ]
    try:
        yield
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


@cache
def load_all() -> None:
    """After this, no call waits for the compiler or the disk."""
    with compiling():
        pass
    for one in every_kernel():
        one.load()


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:] or (0, 1))
    for one in every_kernel()[first::count]:
        one.load()
