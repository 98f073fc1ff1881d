"""A prepared object: what estimation, training and grasping need of a mesh."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import shift
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry.alignment import gather
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.kernels.residuals import MOST_POINTS, Surface
from se3flow_ros.lazy import lazy
from se3flow_ros.storage import ASSETS, Format

FORMAT = Format("prepared object", 2)
"""Version 1 lacks `category`."""
OBJECT_FILE = "object.safetensors"
FLOW_FILE = "flow.safetensors"
DEMO_MUG, MUG_CATEGORY = "demo_mug", "mug_category"


@dataclass(frozen=True)
class PreparedObject:
    """Geometry in metres, in the centred frame: the mesh's axes at its bounding box's centre."""

    vertices: Tensor
    """(V, 3) of a mesh with few faces, for rendering."""
    faces: Tensor
    """(F, 3)."""
    points: Tensor
    """(N, 3) on the outer surface. The first few hundred or thousand cover it evenly."""
    normals: Tensor
    """(N, 3), outward."""
    colours: Tensor
    """(N, 3) in [0, 1]."""
    tones: Tensor
    """(N, 3) of the blurred colours; see `geometry.colour`."""
    across: Tensor
    """(N,) for each point, the point on the other side of the material."""
    grid: Tensor
    """(X, Y, Z) for each cell, the nearest point. The grid is centred on the origin."""
    cell: float
    centre: list[float]
    """The centred frame's origin in the mesh file's frame."""
    diameter: float
    area: float
    has_colour: bool
    fingerprint: str
    """Names the geometry, so that weights trained for another mesh are noticed."""
    symmetry: Symmetry
    lookalikes: Tensor
    """(L, 4, 4) turns that nearly keep the shape and are no symmetry."""

    rests: Tensor
    """(R, 4) ways to lie on a plane: the upward direction, and the origin's height."""
    category: bool = False
    """Whether this is only the typical shape of many objects."""

    @lazy
    def surface(self) -> Tensor:
        """(N, 6) each point with its normal, so that one look-up gives both."""
        return torch.cat([self.points, self.normals], 1)

    @lazy
    def packed(self) -> Surface:
        """For kernels."""
        samples = torch.cat([self.surface, self.across[:, None].expand(-1, 2)], 1)
        leading = (values[:MOST_POINTS].T for values in (self.points, self.normals))
        tables = (samples, self.tones, *leading, self.rests)
        return Surface._make([
            self.grid.flatten().cpu().numpy().astype(np.uint16),
            np.array(self.grid.shape, np.float32),
            *(table.float().cpu().contiguous().numpy() for table in tables),
            *np.array([self.cell, self.diameter / 2, self.area], np.float32),
        ])  # fmt: skip

    @lazy
    def size(self) -> Tensor:
        """(3,) the sides of the bounding box."""
        return (2 * self.points.abs().amax(0)).clamp(min=1e-4)

    @property
    def device(self) -> torch.device:
        """Where the tensors are."""
        return self.points.device

    def to(self, device: torch.device | str) -> PreparedObject:
        """The same object on another device."""
        moved: dict[str, Any] = {
            k: v.to(device) for k, v in self._values().items() if isinstance(v, Tensor)
        }
        return replace(self, **moved)

    def sized(self, size: np.ndarray) -> PreparedObject:
        """A category's shape with these sides. An object with a mesh stays as it is."""
        if not self.category:
            return self
        if not ((size > 0) & (size < 10 * self.diameter)).all():
            raise Se3FlowError(f"An object of this category cannot have the size {size} m.")
        return self.deformed((self.size.new_tensor(size) / self.size).diag())

    def deformed(self, matrix: Tensor) -> PreparedObject:
        """After a linear map that takes axes to axes. Its symmetry is taken to hold still."""
        inverse, volume = matrix.inverse(), float(matrix.det())
        cell, vertices = self.cell * volume ** (1 / 3), self.vertices @ matrix.T
        counts = (matrix.abs() @ matrix.new_tensor(self.grid.shape) * self.cell / cell).round()
        axes = [(torch.arange(n, device=self.device) - (n - 1) / 2) * cell for n in counts.tolist()]
        cells = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
        rests = torch.cat([self.rests[:, :3] @ inverse, self.rests[:, 3:]], 1)
        return replace(
            self,
            vertices=vertices,
            points=self.points @ matrix.T,
            normals=torch.nn.functional.normalize(self.normals @ inverse, dim=1),
            grid=self.nearest(cells @ inverse.T),
            cell=cell,
            diameter=float(torch.cdist(vertices, vertices).max()),
            area=self.area * volume ** (2 / 3),
            rests=rests / rests[:, :3].norm(dim=1, keepdim=True),
            lookalikes=self.lookalikes[:0],
        )

    def nearest(self, points: Tensor) -> Tensor:
        """Index of the surface point nearest to each of `points` (..., 3), to within a cell."""
        index = torch.zeros((), dtype=torch.int32, device=points.device)
        for axis, size in enumerate(self.grid.shape):
            index = (
                index * size + (points[..., axis] / self.cell + size / 2).clamp(0, size - 1).int()
            )
        return self.grid.view(-1).index_select(0, index.flatten()).view(index.shape)

    def nearest_visible(self, points: Tensor, camera: Tensor) -> Tensor:
        """As `nearest`, for points (..., N, 3) that a camera at (..., 3) has seen.

        A point that noise put nearer the back of a thin wall is matched with its front.
        """
        index = self.nearest(points)
        sight = points.movedim(-1, 0) - camera.movedim(-1, 0)[..., None]
        away = (gather(self.normals, index) * sight).sum(0) * sight.square().sum(0).rsqrt() > 0.25
        return torch.where(away, gather(self.across[:, None], index)[0], index)

    def distances(self, offsets: Tensor, normals: Tensor) -> Tensor:
        """Metres to the surface, from offsets (3, ...) to the nearest points and their normals."""
        # The tangent plane is exact near its own sample, and says nothing far from it.
        far = offsets.square().sum(0).sqrt() - 1.5 * self.cell
        return (offsets * normals).sum(0).abs().maximum(far)

    def centred(self, Ts_a_mesh: np.ndarray) -> Poses:
        """Poses of the centred frame, from (..., 4, 4) poses of the mesh file's frame."""
        return Poses.from_numpy(Ts_a_mesh @ shift(*self.centre), self.device)

    def in_mesh_frame(self, poses: Poses) -> np.ndarray:
        """The reverse of `centred`."""
        return poses.numpy() @ shift(*np.negative(self.centre))

    def check_fingerprint(self, fingerprint: str, path: Path) -> None:
        """Refuse the weights in `path` if they are not for this mesh."""
        if fingerprint != self.fingerprint:
            raise Se3FlowError(
                f"{path} was trained for another mesh. Move it away and train again."
            )

    def check_room(self, folder: Path) -> None:
        """Refuse a folder in which this would orphan weights or mix with other files."""
        trained = [*folder.glob("*.safetensors"), *folder.glob("training/*.safetensors")]
        if (folder / OBJECT_FILE).exists() and len(trained) > 1:
            if PreparedObject.load(folder).fingerprint != self.fingerprint:
                raise Se3FlowError(
                    f"{folder} holds another mesh with trained weights. Choose another folder."
                )
        elif not (folder / OBJECT_FILE).exists() and (
            folder.is_file() or any(folder.glob("[!.]*"))
        ):
            raise Se3FlowError(f"{folder} holds something else. Choose a new or empty folder.")

    def save(self, folder: Path) -> None:
        """Write into `folder`, if `check_room` allows."""
        self.check_room(folder)
        values = self._values() | {"symmetry": self.symmetry.to_json()}
        arrays = {
            name: value.to(torch.float32 if value.is_floating_point() else torch.int16)
            .cpu()
            .numpy()
            for name, value in values.items()
            if isinstance(value, Tensor)
        }
        folder.mkdir(parents=True, exist_ok=True)
        facts = {name: value for name, value in values.items() if name not in arrays}
        FORMAT.write(folder / OBJECT_FILE, arrays, facts)

    @staticmethod
    def load(folder: Path, device: torch.device | str = "cpu") -> PreparedObject:
        """Read a folder that `se3flow onboard` wrote."""
        with FORMAT.opening(folder / OBJECT_FILE) as (arrays, facts):
            for name, limit in (("grid", "points"), ("across", "points"), ("faces", "vertices")):
                if not 0 <= arrays[name].min() <= arrays[name].max() < len(arrays[limit]):
                    raise ValueError(f"`{name}` points past `{limit}`")
            for name, array in arrays.items():
                if not np.isfinite(array).all():
                    raise ValueError(f"`{name}` is not finite")
                dtype = torch.float32 if array.dtype.kind == "f" else torch.int32
                facts[name] = torch.tensor(array, dtype=dtype)
            _check_shapes(arrays)
            facts["symmetry"] = Symmetry.from_json(facts["symmetry"])
            model = PreparedObject(**facts)
        return model.to(device)

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _check_shapes(arrays: dict[str, np.ndarray]) -> None:
    """Kernels do not check their indices."""
    count, rests = len(arrays["points"]), arrays["rests"]
    shapes = dict.fromkeys(("points", "normals", "tones"), (count, 3)) | {"across": (count,)}
    for name, shape in (shapes | {"rests": (max(len(rests), 1), 4)}).items():
        if arrays[name].shape != shape:
            raise ValueError(f"`{name}` has the wrong shape")
    if arrays["grid"].ndim != 3:
        raise ValueError("`grid` has the wrong shape")


def find_object(name: str | Path) -> Path:
    """The folder of a prepared object; `demo_mug` and `mug_category` name those that ship."""
    folder = Path(name).expanduser()
    if str(name) in (DEMO_MUG, MUG_CATEGORY) and not folder.exists():
        return ASSETS / name
    if not (folder / OBJECT_FILE).is_file():
        raise Se3FlowError(
            f"{folder} is not a prepared object: it has no {OBJECT_FILE}. "
            "Make one with `se3flow onboard MESH --units UNIT --out FOLDER`."
        )
    return folder
