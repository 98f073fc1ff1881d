"""`se3flow onboard`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from se3flow_ros.objects.mesh import read_mesh


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Prepare the object and say what was found."""
    parts = read_mesh(args.mesh, args.units)
    # These take seconds to import, for which a bad file should not wait.
    from se3flow_ros.evaluation.preview import PREVIEW_FILE, save_preview
    from se3flow_ros.kernels.ready import compiling
    from se3flow_ros.objects.onboard import onboard

    with compiling():
        model = onboard(parts, args.symmetry)
    model.save(args.out)
    size = (model.points.amax(0) - model.points.amin(0)).tolist()
    facts = [
        f"Size: {' x '.join(f'{side * 1000:.0f}' for side in size)} mm.",
        f"Symmetry: {model.symmetry.describe()}{' (as given)' if args.symmetry else ''}.",
    ]
    if not model.has_colour:
        facts.append(
            "The mesh has no colours, or its texture file is missing: poses come from shape."
        )
    save_preview(
        args.out / PREVIEW_FILE, model, "\n".join([f"{args.mesh.name}. {facts[0]}", *facts[1:]])
    )
    say("\n".join([f"Prepared {args.out}.", *facts, f"Preview: {args.out / PREVIEW_FILE}"]))
    return {
        "object": str(args.out),
        "size": size,
        "diameter": model.diameter,
        "has_colour": model.has_colour,
        "symmetry": {
            "description": model.symmetry.describe(),
            **model.symmetry.moved(np.array(model.centre)).to_json(),
        },
    }
