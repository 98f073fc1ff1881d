"""A neural signed distance field of one object, for the paper's SDF selection."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.networks import from_arrays, to_arrays
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.storage import Format

FORMAT = Format("distance field", 1)
FIELD_FILE = "sdf.safetensors"
WIDTH, OCTAVES = 96, 4


class DistanceField(nn.Module):
    """In diameters, in the centred frame; negative inside."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3 + 6 * OCTAVES, WIDTH),
            *(part for _ in range(2) for part in (nn.SiLU(), nn.Linear(WIDTH, WIDTH))),
            nn.SiLU(),
            nn.Linear(WIDTH, 1),
        )

    def forward(self, points: Tensor) -> Tensor:
        """(...) for points (..., 3)."""
        rates = math.pi * 2.0 ** torch.arange(OCTAVES, device=points.device)
        phases = (points[..., None] * rates).flatten(-2)
        return self.layers(torch.cat([4 * points, phases.sin(), phases.cos()], -1))[..., 0] / 8


def save_field(
    folder: Path, field: DistanceField, model: PreparedObject, report: dict[str, Any]
) -> None:
    """Write the weights into the object's folder."""
    facts = {"fingerprint": model.fingerprint, "report": report}
    FORMAT.write(folder / FIELD_FILE, to_arrays(field), facts)


def load_field(folder: Path, model: PreparedObject) -> DistanceField:
    """The frozen field of this object, on the object's device."""
    if not (path := folder / FIELD_FILE).exists():
        raise Se3FlowError(f"{folder} has no neural SDF yet. Run `se3flow train --only-sdf` on it.")
    with FORMAT.opening(path) as (arrays, facts):
        model.check_fingerprint(facts["fingerprint"], path)
        from_arrays(field := DistanceField(), arrays)
    return field.to(model.device)
