"""Objects' names and topics, and the list of objects that the pose node announces."""

import re
from collections.abc import Callable
from typing import Any

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.msg import Objects
from se3flow_ros.nodes.base import LATCHED, BaseNode

OBJECTS = "objects"


def topic(name: str, kind: str) -> str:
    """An object's `mask`, `hypotheses`, `pose` or `belief`."""
    return f"{OBJECTS}/{name}/{kind}"


def check_name(name: str) -> None:
    """Refuse what cannot be part of a topic's name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name) or len(name) > 100:
        raise Se3FlowError(
            f"'{name}' cannot name a topic. Use up to 100 letters, digits and single underscores, "
            "starting with a letter; in the parameter, write NAME=FOLDER."
        )


class ObjectList:
    """Follows the pose node's list. `add` gets each new name and returns what undoes its work."""

    def __init__(self, node: BaseNode, add: Callable[[str], Callable[[], None]]) -> None:
        self.folders: dict[str, str] = {}
        self._add = add
        self._undo: dict[str, Callable[[], None]] = {}
        node.input(Objects, OBJECTS, self._update, LATCHED)

    def resolve(self, name: str) -> str:
        """The object that a request means."""
        names = list(self.folders)
        if name in names or (not name and len(names) == 1):
            return name or names[0]
        if not names:
            raise Se3FlowError("There are no objects yet. Call add_object.", Code.NOT_READY)
        raise Se3FlowError(f"'{name}' is not one of the objects: {', '.join(names)}.")

    def _update(self, message: Any) -> None:
        folders = dict(zip(message.names, message.folders, strict=True))
        for name, _ in self.folders.items() - folders.items():
            self._undo.pop(name)()
        for name in folders.keys() - self._undo.keys():
            self._undo[name] = self._add(name)
        self.folders = folders
