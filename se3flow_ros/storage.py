"""Stored files. Writing is atomic, reading runs no code, and errors name the file."""

import json
import os
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy
import yaml

from se3flow_ros.errors import Se3FlowError

ASSETS = Path(__file__).parent / "assets"
LARGEST_TEXT = 64 << 20


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step. A kill or a full disk leaves the old one whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise Se3FlowError(
            f"{path} cannot be written ({error.strerror}). It is unchanged."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: Path) -> str:
    """UTF-8 or, as PowerShell writes it, UTF-16."""
    if path.stat().st_size > LARGEST_TEXT:
        raise ValueError(f"it is larger than {LARGEST_TEXT >> 20} MB")
    data = path.read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    return text.replace("\r\n", "\n")


@contextmanager
def reading(what: str, path: Path) -> Iterator[None]:
    """Gives any error in reading a file the file's name."""
    if not path.is_file():
        raise Se3FlowError(f"The {what} {path} does not exist.")
    if not path.stat().st_size:
        raise Se3FlowError(f"The {what} {path} is empty.")
    try:
        yield
    except KeyError as error:
        raise Se3FlowError(f"The {what} {path} lacks {error}.") from error
    except (
        Se3FlowError,
        OSError,
        EOFError,
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        StopIteration,
        pickle.UnpicklingError,
        yaml.YAMLError,
    ) as error:
        raise Se3FlowError(f"The {what} {path} cannot be used: {error}") from error


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at the version that this code writes."""

    kind: str
    version: int

    def write(self, path: Path, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
        """As safetensors, in one step."""
        header = {"kind": self.kind, "version": str(self.version), "facts": json.dumps(facts)}
        packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        header["checksum"] = _checksum(packed, header["facts"])
        with replacing(path) as file:
            file.write(safetensors.numpy.save(packed, header))

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The arrays and the JSON facts of a file of this kind."""
        with self.opening(path) as content:
            return content

    @contextmanager
    def opening(self, path: Path) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
        """As `read`. If what the block makes of the content fails, the file is damaged too."""
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = file.metadata() or {}
                if header.get("kind") != self.kind:
                    raise Se3FlowError(f"{path} does not hold a {self.kind}.")
                if int(header["version"]) > self.version:
                    raise Se3FlowError(
                        f"{path} has format version {header['version']}, but this release reads "
                        f"up to {self.version}. Upgrade se3flow_ros."
                    )
                names = file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
            if header.get("checksum") not in (None, _checksum(arrays, header["facts"])):
                raise ValueError("its checksum is wrong")
            yield arrays, json.loads(header["facts"])
        except (*_MISFITS, safetensors.SafetensorError) as error:
            raise Se3FlowError(
                f"The {self.kind} {path} is missing or damaged ({str(error)[:200]}). "
                "Restore it or make it again."
            ) from error


_MISFITS = (OSError, LookupError, ValueError, TypeError, RuntimeError)


def _checksum(arrays: dict[str, np.ndarray], facts: str) -> str:
    value = zlib.crc32(facts.encode())
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].tobytes(), value)
    return str(value)
