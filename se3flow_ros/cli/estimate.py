"""`se3flow estimate`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from se3flow_ros.cli import options
from se3flow_ros.errors import NotFound, Se3FlowError
from se3flow_ros.pipeline.settings import EstimateConfig
from se3flow_ros.sensing.files import read_frame


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Estimate in one frame. Files are checked before any network is loaded."""
    config = options.configured(EstimateConfig, args)
    frame = read_frame(args.rgb, args.depth, args.camera, args.depth_scale)
    inputs = [path.resolve() for path in (args.rgb, args.depth, args.mask) if path]
    if args.picture and args.picture.resolve() in inputs:
        raise Se3FlowError(f"The picture would overwrite the input {args.picture}.")
    # These take seconds to import, for which a bad file should not wait.
    from se3flow_ros.objects.prepared import find_object
    from se3flow_ros.pipeline.perceive import Estimator

    folder, sam2 = find_object(args.object), options.sam2(args)
    mask = options.given_mask(args, frame, sam2)
    estimator = Estimator(folder, options.dinov2(args), config)
    if args.picture:
        from se3flow_ros.evaluation import plots
    try:
        if mask is None:
            from se3flow_ros.pipeline.detect import Detector

            belief, _ = Detector(estimator).estimate(frame, sam2, args.seed)
        else:
            belief = estimator.estimate(frame, mask, args.seed)
    except NotFound as error:
        say(f"Not found. {error}")
        if args.picture:
            plots.save_not_found(args.picture, frame, mask, str(error))
        empty: dict[str, Any] = {"pose": None, "confidence": 0.0, "modes": [], "hypotheses": []}
        return {"found": False, "reason": str(error), **empty}

    say(f"Found, with confidence {belief.confidence:.2f}. T_camera_object, in metres:")
    say(np.array2string(belief.pose, precision=4, suppress_small=True))
    masses = ", ".join(f"{mode.mass:.2f}" for mode in belief.modes[:5])
    say(f"Masses of the modes: {masses}. Spread: {np.degrees(belief.spread()):.1f}° (rms).")
    say(f"Symmetry: {belief.symmetry.describe()}.")
    if estimator.model.category:
        say("Size along x, y and z: {:.3f}, {:.3f} and {:.3f} m.".format(*belief.size))
    if args.picture:
        plots.save_estimate(args.picture, frame, estimator.model, belief)
    return {
        "found": True,
        "pose": belief.pose.tolist(),
        "confidence": belief.confidence,
        "size": belief.size.tolist(),
        "symmetry": {"description": belief.symmetry.describe(), **belief.symmetry.to_json()},
        "modes": [
            {
                "pose": mode.pose.tolist(),
                "weight": mode.mass,
                "covariance": mode.covariance.tolist(),
            }
            for mode in belief.modes
        ],
        "hypotheses": [
            {"pose": pose.tolist(), "weight": float(weight)}
            for pose, weight in zip(belief.poses, belief.weights, strict=True)
        ],
    }
