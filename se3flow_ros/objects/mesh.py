"""Reading a user's mesh file."""

import io
import re
from codecs import BOM_UTF8
from contextlib import suppress
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import trimesh

from se3flow_ros.errors import Se3FlowError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
SMALLEST, LARGEST = 0.01, 0.75
"""Metres along the longest side. Their ratio is below 100, so metres and centimetres never
both pass."""
MOST_FACES, MOST_BYTES = 10_000_000, 1 << 30
CUT_OFF = "It may be cut off; export it again as OBJ, PLY, STL, GLB or DAE."


class _Beside(trimesh.resolvers.FilePathResolver):
    """Finds materials and textures, also when they are named by a path on another machine."""

    lacking = False

    def get(self, name: str) -> bytes:
        windows = PureWindowsPath(name.strip())
        for attempt in (name, windows.as_posix(), windows.name):
            with suppress(OSError, ValueError):
                return bytes(super().get(attempt)).removeprefix(BOM_UTF8)
        self.lacking = True
        raise FileNotFoundError(name)


def read_mesh(path: Path, units: str) -> list[trimesh.Trimesh]:
    """The file's parts, in metres and in the file's own frame, each with its own colours."""
    if not path.is_file():
        raise Se3FlowError(f"The mesh file {path} does not exist.")
    stated = _stated_faces(path)
    _check_faces(path, stated)
    beside = _Beside(path)
    try:
        with path.open("rb") as file:
            # Behind a byte-order mark, the first line would be lost.
            file.seek(len(BOM_UTF8) * (file.read(len(BOM_UTF8)) == BOM_UTF8))
            source = io.BytesIO(file.read())
        scene = trimesh.load_scene(source, path.suffix[1:].lower(), beside, process=False)
        placed = (scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry)
        _check_faces(path, sum(len(getattr(part, "faces", ())) for part in placed))
        geometry = scene.dump()
    except Se3FlowError:
        raise
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        raise Se3FlowError(f"{path} cannot be read as a mesh ({error}). {CUT_OFF}") from error
    meshes = [part for part in geometry if isinstance(part, trimesh.Trimesh)]
    if not all(np.isfinite(part.vertices).all() for part in meshes):
        raise Se3FlowError(f"{path} has vertices that are not finite. Remove them.")
    parts = [part for part in meshes if part.area > 0]
    if not parts:
        raise Se3FlowError(f"{path} has no faces. It is a point cloud, or empty. {CUT_OFF}")
    if sum(len(part.faces) for part in meshes) < stated or _lacks_its_end(path, meshes):
        raise Se3FlowError(f"Some of the faces of {path} are missing. {CUT_OFF}")
    if beside.lacking:
        # A material's own colour says nothing of a texture that is missing.
        for part in parts:
            if part.visual.kind == "texture" and _texture(part.visual) is None:
                part.visual = trimesh.visual.ColorVisuals()
    side = float(np.ptp(np.vstack([part.bounds for part in parts]), axis=0).max())
    fitting = [
        unit for unit, scale in METRES_PER_UNIT.items() if SMALLEST <= side * scale <= LARGEST
    ]
    if units not in fitting:
        advice = f"Try --units {' or '.join(fitting)}." if fitting else "Scale the mesh."
        raise Se3FlowError(
            f"With --units {units}, {path} is {side * METRES_PER_UNIT[units]:.3g} m long; objects "
            f"from {SMALLEST} to {LARGEST} m are taken. {advice}"
        )
    return [part.apply_scale(METRES_PER_UNIT[units]) for part in parts]


def _check_faces(path: Path, faces: int) -> None:
    if faces > MOST_FACES or path.stat().st_size > MOST_BYTES:
        raise Se3FlowError(
            f"{path} is too large: up to {MOST_FACES:,} faces and {MOST_BYTES >> 30} GB are taken. "
            "Decimate it; 100,000 faces lose nothing."
        )


def _stated_faces(path: Path) -> int:
    """As many faces as can be told without parsing the file, at least."""
    size, suffix = path.stat().st_size, path.suffix.lower()
    with path.open("rb") as file:
        head = file.read(1 << 16)
        if suffix == ".obj" and size <= MOST_BYTES:
            rest = iter(lambda: file.read(1 << 22), b"")
            return sum(block.count(b"\nf ") for block in chain([head], rest))
    if suffix == ".stl" and size == 84 + 50 * int.from_bytes(head[80:84], "little"):
        return (size - 84) // 50
    stated = re.search(rb"element face (\d+)", head) if suffix == ".ply" else None
    return int(stated[1]) if stated else 0


def _lacks_its_end(path: Path, parts: list[trimesh.Trimesh]) -> bool:
    """An OBJ states no count, but one that is cut off has vertices that no face uses."""
    if path.suffix.lower() != ".obj":
        return False
    text = path.read_bytes()
    listed = len(set(re.findall(rb"(?m)^v +(\S+ +\S+ +\S+)", text)))
    used = sum(len(np.unique(part.faces)) for part in parts)
    if used == listed:
        return False
    corners = np.vstack([part.vertices[np.unique(part.faces)] for part in parts])
    return len(np.unique(corners, axis=0)) < (0.7 if text.endswith(b"\n") else 0.995) * listed


def _texture(visual: Any) -> Any:
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # trimesh puts a 2 x 2 grey image in place of a texture that it cannot find.
    return None if image is None or image.size == (2, 2) or visual.uv is None else image


def surface_colours(part: trimesh.Trimesh, faces: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(N, 3) in [0, 1] at barycentric `shares` (N, 3) of `faces` (N,); NaN without colour."""
    visual, corners = part.visual, part.faces[faces]
    colours = None
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        # One grey all over is what exporters write where there is no colour.
        if np.ptp(visual.vertex_colors[:, :3]) > 0:
            colours = (shares[..., None] * visual.vertex_colors[corners]).sum(1)
    elif isinstance(visual, trimesh.visual.TextureVisuals):
        material = visual.material
        if (image := _texture(visual)) is not None:
            uv = (shares[..., None] * visual.uv[corners]).sum(1)
            colours = trimesh.visual.uv_to_color(uv, image)
        elif np.ptp(material.main_color[:3]) > 0:
            colours = np.tile(material.main_color, (len(faces), 1))
    return np.full((len(faces), 3), np.nan) if colours is None else colours[:, :3] / 255
