"""What decoded depth and mask pixels mean, whether they came from a file or a topic."""

import numpy as np

from se3flow_ros.errors import Se3FlowError


def depth_in_metres(raw: np.ndarray, scale: float | None = None) -> np.ndarray:
    """Without a `scale`, whole numbers are millimetres and floats are metres (REP 118)."""
    if raw.ndim == 3 and raw.shape[2] == 1:
        raw = raw[..., 0]
    if raw.ndim != 2 or raw.itemsize == 1:
        raise Se3FlowError(
            "8-bit or colourised depth has lost its distances. Give 16-bit or float depth."
        )
    scale = scale or (1.0 if raw.dtype.kind == "f" else 0.001)
    if scale == 1:
        return raw.astype(np.float32, copy=False)
    return np.multiply(raw, scale, dtype=np.float32)


def object_mask(values: np.ndarray) -> np.ndarray:
    """(H, W) the one object in `values`, whatever number, colour or opacity marks it."""
    if values.ndim == 3 and values.shape[2] >= 3:
        colours = values[..., :3] @ np.array([1 << 16, 1 << 8, 1])
        if values.shape[2] == 4 and np.ptp(opacity := values[..., 3]):
            opaque = opacity > opacity.max() / 2
            if not colours[opaque].all() and colours[opaque].any():
                return object_mask(colours * opaque)
            _check_one_label((colours + 1) * opaque)
            return np.asarray(opaque)
        _check_one_label(colours)
        values = values[..., :3].max(-1)
    elif values.ndim == 3:
        values = values[..., 0]
    if values.dtype == bool:
        return values
    top = values.max(initial=0)
    if np.count_nonzero(values) not in (0, np.count_nonzero(values == top)):
        _check_one_label(values)
    return np.asarray(values > top / 2)


def _check_one_label(values: np.ndarray) -> None:
    from scipy import ndimage

    # Soft edges have many values too, but only a label fills whole neighbourhoods.
    if values.dtype.kind == "f":
        values = np.rint(2 * values / values.max()) if values.max() <= 1 else values
    level = ndimage.minimum_filter(values, 7) == ndimage.maximum_filter(values, 7)
    labels = np.unique(values[level & (values > 0)])
    if len(labels) > 1:
        raise Se3FlowError(
            f"The mask holds several labels ({', '.join(map(str, labels[:8]))}). "
            "Keep one object's label and set the rest to 0."
        )
