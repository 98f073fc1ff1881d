"""How poses are estimated."""

from dataclasses import dataclass

from se3flow_ros.errors import Se3FlowError

SAMPLERS = ("auto", "flow", "search")
SELECTIONS = ("belief", "none", "cluster", "chamfer", "sdf")
MOST_OBJECTS = 64


def check_count(objects: int) -> None:
    """Refuse too many."""
    if objects > MOST_OBJECTS:
        raise Se3FlowError(f"At most {MOST_OBJECTS} objects can be tracked.")


@dataclass(frozen=True)
class EstimateConfig:
    """How poses are estimated."""

    hypotheses: int = 50
    """Poses that the flow samples and the belief reports."""
    steps: int = 5
    """Euler steps of the flow."""
    sampler: str = "auto"
    """`flow`, `search`, or `auto`: the flow if there is one, and search when that is not enough."""
    selection: str = "belief"
    """`belief` refines and weighs; `none`, `cluster`, `chamfer` and `sdf` choose among samples.
    A category has no mesh to refine on, and `belief` clusters its samples."""
    chamfer_share: float = 0.2
    """The share of samples that `chamfer` and `sdf` keep."""

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise Se3FlowError(f"The sampler '{self.sampler}' is not one of {SAMPLERS}.")
        if self.sampler == "search" and self.selection != "belief":
            raise Se3FlowError(
                f"The selection '{self.selection}' works on a flow's samples, not on search."
            )
        if self.selection not in SELECTIONS:
            raise Se3FlowError(f"The selection '{self.selection}' is not one of {SELECTIONS}.")
        if not (1 <= self.hypotheses <= 5000 and self.steps >= 1 and 0 < self.chamfer_share <= 1):
            raise Se3FlowError("Give 1 to 5000 hypotheses, 1 step or more, and a share up to 1.")
