"""Whether a masked region can be an instance of a category."""

import math

from se3flow_ros.errors import NotFound
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.cloud import MaskedImages

SIZE_RANGE = 2.5
"""The factor by which an instance may be larger or smaller than the typical shape."""
LEEWAY = 0.11
"""Diameters by which its depth may differ from the scaled typical shape's."""
MOST_MISFIT = 0.65
"""Nearly 99% of rendered views of a generated mug stay below this, under stress too."""


def check_kinship(
    typical: PreparedObject,
    scaled: PreparedObject,
    pose: Poses,
    images: MaskedImages,
    dissent: float,
) -> None:
    """Raise `NotFound` unless the `scaled` shape in this pose looks much like the image.

    An unusual instance misfits too, but the flow recognises its parts. So the share of pixels that
    misfit is multiplied by the flow's `dissent`, which is about 1 for an instance.
    """
    if abs(math.log(scaled.diameter / typical.diameter)) > math.log(SIZE_RANGE):
        raise NotFound(
            f"It would be {scaled.diameter:.3g} m across, but a typical one is "
            f"{typical.diameter:.3g} m. Check the depth scale, and the mask."
        )
    vertices, known = pose[None].apply(scaled.vertices), images.depth > 0
    expected = render_depth(vertices, scaled.faces, images.K, *known.shape[1:])
    gaps, shown = (images.depth - expected) / scaled.diameter, images.mask & known
    covered = shown & expected.isfinite()
    off = (gaps[covered].abs() > LEEWAY).sum() / covered.sum()
    seen_through = (known & ~shown & (gaps > LEEWAY)).sum() / shown.sum()
    if not (off + seen_through) * dissent < MOST_MISFIT:
        raise NotFound("The masked region does not have this category's shape. Check the mask.")
