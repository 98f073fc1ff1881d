"""The marks for compiled functions, and the cache of what has been compiled."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
import torch
from numba import types
from numba.core.caching import UserWideCacheLocator

Function = TypeVar("Function", bound=Callable[..., Any])
F1 = Annotated[np.ndarray, types.float32[::1]]
F2 = Annotated[np.ndarray, types.float32[:, ::1]]
F3 = Annotated[np.ndarray, types.float32[:, :, ::1]]
B2 = Annotated[np.ndarray, types.boolean[:, ::1]]
I2 = Annotated[np.ndarray, types.int32[:, ::1]]
Y2 = Annotated[np.ndarray, types.uint8[:, ::1]]
L1 = Annotated[np.ndarray, types.int64[::1]]
U1 = Annotated[np.ndarray, types.uint16[::1]]
"""Contiguous arrays, by their element and their number of axes."""
AnyF2 = Annotated[np.ndarray, types.Array(types.float32, 2, "A", readonly=True)]
AnyY3 = Annotated[np.ndarray, types.Array(types.uint8, 3, "A", readonly=True)]
"""The same with any strides, as a part of a frame has."""

single: Any = np.float32
"""A plain number would turn the arithmetic around it to double precision, at half the speed."""
ZERO, HALF, ONE, TWO, TINY = map(single, (0, 0.5, 1, 2, 1e-9))

# Sums may be reordered, which vectorises them. NaN and infinities keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES + f"{numba.__version__} {sys.version}".encode()).hexdigest()[:16]


def inline(function: Function) -> Function:
    """For kernels to call. It makes no array, and so need count no references."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_INNER)(function))


def routine(function: Function) -> Function:
    """For kernels to call. It may make arrays."""
    return cast(Function, numba.njit(**_INNER)(function))


class kernel:
    """For Python to call, with the host's tensors in place of arrays. Other threads run meanwhile.

    The annotations are its one signature; `float` is single precision.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        result = (self._compiled or self.load())(
            *[one.contiguous().numpy() if type(one) is torch.Tensor else one for one in arguments]
        )
        return tuple(map(_tensor, result)) if type(result) is tuple else _tensor(result)

    def load(self) -> Any:
        """From the cache, or by compiling it."""
        with numba.core.compiler_lock.global_compiler_lock:
            if self._compiled is None:
                usual = numba.config.CACHE_LOCATOR_CLASSES
                numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
                try:
                    options = {"cache": writable(), "nogil": True, "no_cfunc_wrapper": True}
                    compiled = numba.njit(**options, **_OPTIONS)(self._function)
                finally:
                    numba.config.CACHE_LOCATOR_CLASSES = usual
                compiled.compile(_fields(self._function))
                compiled.disable_compile()
                self._compiled = compiled
        return self._compiled


def cache_folder() -> Path:
    """Named by all of the kernels' source. Numba's own would miss a change in a called function."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "se3flow_ros" / "kernels" / _VERSION


class Locator(UserWideCacheLocator):
    """Lets a clone, its colcon install and a pip install share one cache."""

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> str:
        return _VERSION


def writable() -> bool:
    """If the cache is not, each process compiles anew."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(cache_folder(), os.W_OK)


def _tensor(value: Any) -> Any:
    return torch.from_numpy(value) if type(value) is np.ndarray else value


def _fields(owner: Any) -> tuple[Any, ...]:
    hints = get_type_hints(owner, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types(_fields(hint), hint)
    return {float: types.float32, int: types.int64, bool: types.boolean}[hint]
