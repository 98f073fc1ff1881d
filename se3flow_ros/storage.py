"""Versioned safetensors files. Writing is atomic and reading runs no code."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from se3flow_ros.errors import Se3FlowError

ASSETS = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at the version that this code writes."""

    kind: str
    version: int

    def write(self, path: Path, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
        """Replace `path` in one step, so that a kill or a full disk leaves the old file whole."""
        header = {"kind": self.kind, "version": str(self.version), "facts": json.dumps(facts)}
        packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.write(safetensors.numpy.save(packed, header))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The arrays and the JSON facts of a file of this kind."""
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
                return {name: file.get_tensor(name) for name in names}, json.loads(header["facts"])
        except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
            raise Se3FlowError(
                f"The {self.kind} {path} is missing or damaged ({error}). "
                "Restore it or make it again."
            ) from error
