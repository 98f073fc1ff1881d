"""`se3flow onboard`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.onboard import onboard


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Prepare the object and say what it is."""
    model = onboard(read_mesh(args.mesh, args.units))
    model.save(args.out)
    size = (model.points.amax(0) - model.points.amin(0)).tolist()
    say(f"Prepared {args.out}: {' x '.join(f'{side * 1000:.0f}' for side in size)} mm.")
    if not model.has_colour:
        say("The mesh has no colours, or its texture file is missing. Poses will come from shape.")
    return {
        "object": str(args.out),
        "size": size,
        "diameter": model.diameter,
        "has_colour": model.has_colour,
    }
