"""`functools.cached_property` without the lock that, before Python 3.12, all instances share."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """With that lock, a paused background job could hold up a frame."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            raise AttributeError(self._make.__name__)
        value = instance.__dict__[self._make.__name__] = self._make(instance)
        return value
