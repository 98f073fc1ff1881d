"""What decoded depth and mask pixels mean, whether they came from a file or a topic."""

import numpy as np
from scipy import ndimage

from se3flow_ros.errors import Se3FlowError


def depth_in_metres(raw: np.ndarray, scale: float | None = None) -> np.ndarray:
    """Without a `scale`, whole numbers are millimetres and floats are metres (REP 118)."""
    if raw.ndim == 3 and raw.shape[2] == 1:
        raw = raw[..., 0]
    if raw.ndim != 2 or raw.itemsize == 1:
        raise Se3FlowError(
            "8-bit or colourised depth has lost its distances. Give 16-bit or float depth."
        )
    return raw.astype(np.float32) * np.float32(scale or (1.0 if raw.dtype.kind == "f" else 0.001))


def object_mask(values: np.ndarray) -> np.ndarray:
    """The one object in (H, W) `values`, whatever number marks it."""
    if values.dtype == bool or np.count_nonzero(values) == (values == values.max()).sum():
        return values > 0
    if not values.any():
        return values > 0
    # Soft edges have many values too, but only a label fills whole neighbourhoods.
    level = ndimage.minimum_filter(values, 5) == ndimage.maximum_filter(values, 5)
    labels = np.unique(values[level & (values > 0)])
    if len(labels) > 1:
        raise Se3FlowError(
            f"The mask holds several labels ({', '.join(map(str, labels[:8]))}). "
            "Keep one object's label and set the rest to 0."
        )
    return values > values.max() / 2
