"""Parameter files as people save them, made fit for rcl's stricter reader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from se3flow_ros.errors import nearest
from se3flow_ros.nodes.graph import PIPELINE
from se3flow_ros.storage import read_text, reading

SECTION = "ros__parameters"


@contextmanager
def mended(arguments: Sequence[str]) -> Iterator[list[str]]:
    """The command line, with each `--params-file` replaced by a mended copy."""
    with TemporaryDirectory() as folder:
        result = list(arguments)
        for place in range(1, len(result)):
            if result[place - 1] == "--params-file":
                copy = Path(folder) / f"{place}.yaml"
                copy.write_text(mend(Path(result[place])), encoding="utf-8")
                result[place] = str(copy)
        yield result


def mend(path: Path) -> str:
    """The file's text. Values stay text meanwhile, since PyYAML and rcl type them differently."""
    with reading("parameter file", path):
        root = yaml.compose(read_text(path))
        if not isinstance(root, yaml.MappingNode):
            raise ValueError(f"it must start with `/**:` and then `{SECTION}:`.")
        for key, section in root.value:
            _check_section(key.value, section)
            # rcl would pass over a node's bare name, because ours are in a namespace.
            if key.value.lstrip("/") in PIPELINE:
                key.value = "/**/" + key.value.lstrip("/")
        _mend_lists(root)
        return str(yaml.serialize(root, allow_unicode=True, width=1 << 30))


def _check_section(name: str, section: Any) -> None:
    inner = {k.value: v for k, v in section.value} if section.id == "mapping" else {}
    if SECTION in inner:
        return
    if misspelt := next((key for key in inner if nearest(key, [SECTION], 0.7)), None):
        raise ValueError(f"it has the key '{misspelt}'. Is '{SECTION}' meant?")
    if not inner or name == SECTION:
        raise ValueError(f"'{name}' is outside a section. Start with `/**:` and then `{SECTION}:`.")
    for key, value in inner.items():
        _check_section(key, value)


def _mend_lists(node: Any) -> None:
    """rcl takes neither an empty list nor whole numbers beside others."""
    if node.id == "mapping":
        for _, value in node.value:
            _mend_lists(value)
    elif node.id == "sequence" and not node.value:
        node.value.append(yaml.ScalarNode("tag:yaml.org,2002:str", "", style='"'))
    elif node.id == "sequence" and not all(item.tag.endswith(":int") for item in node.value):
        for item in (item for item in node.value if item.tag.endswith(":int")):
            item.tag, item.value = "tag:yaml.org,2002:float", f"{float(item.value):.1f}"
