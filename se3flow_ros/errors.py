"""The errors that a user can mend."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Code(IntEnum):
    """How a request ended. `msg/Outcome.msg` has the same numbers."""

    OK = 0
    BAD_INPUT = 1
    NOT_FOUND = 2
    NOT_READY = 3
    DISABLED = 4
    BUSY = 5
    UNREACHABLE = 6
    NO_VIEW_HELPS = 7
    NO_GRASP = 8
    EMPTY_HAND = 9
    CANCELLED = 10
    FAULT = 11
    TOO_WIDE = 12
    UNSEEN = 13


class Se3FlowError(Exception):
    """The message names the cause and the fix."""

    def __init__(self, message: str, code: Code = Code.BAD_INPUT) -> None:
        super().__init__(message)
        self.code = code


class NotFound(Se3FlowError):
    """The frame does not show the object. Callers report this as an answer, not as a fault."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, Code.NOT_FOUND)


def nearest(name: str, known: Iterable[str], likeness: float = 0.0) -> str:
    """The known name that a misspelt one most likely means; empty if none is that alike."""
    by_lower = {one.lower(): one for one in known}
    found = difflib.get_close_matches(name.lower(), by_lower, 1, likeness)
    return by_lower[found[0]] if found else ""
