"""A pose flow's weights on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.config import FlowConfig
from se3flow_ros.flow.network import PoseFlow
from se3flow_ros.networks import from_arrays, to_arrays
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.storage import Format

FORMAT = Format("pose flow", 3)
"""Versions 1 and 2 lack some of `FlowConfig`'s fields."""


def save_flow(path: Path, flow: PoseFlow, model: PreparedObject, report: dict[str, Any]) -> None:
    """Write the weights with their architecture, their object and how training went."""
    facts = {"config": asdict(flow.config), "fingerprint": model.fingerprint, "report": report}
    FORMAT.write(path, to_arrays(flow), facts)


def load_flow(path: Path, model: PreparedObject) -> PoseFlow:
    """The frozen flow of this object, on the object's device."""
    if not path.exists():
        raise Se3FlowError(f"{path.parent} has no flow yet. Run `se3flow train` on it first.")
    with FORMAT.opening(path) as (arrays, facts):
        model.check_fingerprint(facts["fingerprint"], path)
        flow = PoseFlow(FlowConfig(**facts["config"]))
        from_arrays(flow, arrays)
    return flow.to(model.device)


def load_report(path: Path) -> dict[str, Any]:
    """How the flow was trained, and how well it did on held-out views."""
    return dict(FORMAT.read(path)[1]["report"])
