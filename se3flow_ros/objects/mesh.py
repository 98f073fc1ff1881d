"""Reading a user's mesh file."""

from pathlib import Path

import numpy as np
import trimesh

from se3flow_ros.errors import Se3FlowError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
SMALLEST, LARGEST = 0.01, 0.75
"""Metres along the longest side. Their ratio is below 100, so metres and centimetres never
both pass."""


def read_mesh(path: Path, units: str) -> list[trimesh.Trimesh]:
    """The file's parts, in metres and in the file's own frame, each with its own colours."""
    if not path.is_file():
        raise Se3FlowError(f"The mesh file {path} does not exist.")
    try:
        geometry = trimesh.load_scene(path, process=False).dump()
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        raise Se3FlowError(
            f"{path} cannot be read as a mesh ({error}). It may be cut off; export it again "
            "as OBJ, PLY, STL, GLB or DAE."
        ) from error
    parts = [part for part in geometry if isinstance(part, trimesh.Trimesh) and part.area > 0]
    if not parts:
        raise Se3FlowError(f"{path} has no faces. A surface is needed, not a point cloud.")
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


def surface_colours(part: trimesh.Trimesh, faces: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(N, 3) in [0, 1] at barycentric `shares` (N, 3) of `faces` (N,); NaN without colour."""
    visual, corners = part.visual, part.faces[faces]
    colours = None
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        colours = (shares[..., None] * visual.vertex_colors[corners]).sum(1)
    elif isinstance(visual, trimesh.visual.TextureVisuals):
        material = visual.material
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        # trimesh puts a 2 x 2 grey image in place of a texture that it cannot find.
        if image is not None and image.size != (2, 2) and visual.uv is not None:
            uv = (shares[..., None] * visual.uv[corners]).sum(1)
            colours = trimesh.visual.uv_to_color(uv, image)
        elif np.ptp(material.main_color[:3]) > 0:
            colours = np.tile(material.main_color, (len(faces), 1))
    return np.full((len(faces), 3), np.nan) if colours is None else colours[:, :3] / 255
