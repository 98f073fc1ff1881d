"""Masks that do not show the object: a patch of table, and another object."""

import numpy as np


def table_mask(image, mask, rng):
    """The mask, moved to where it covers no listed object; None if there is no such place."""
    taken = np.any([image.mask(instance) for instance in image.instances], axis=0)
    rows, columns = np.nonzero(mask)
    for _ in range(30):
        down = rng.integers(-rows.min(), mask.shape[0] - rows.max())
        right = rng.integers(-columns.min(), mask.shape[1] - columns.max())
        moved = np.roll(mask, (down, right), (0, 1))
        if not (moved & taken).any():
            return moved
    return None


def trials(dataset, numbers, every=1):
    """(kind, object asked for, frame, mask), with kinds `table` and `other`."""
    rng = np.random.default_rng(0)
    for image in dataset.images()[::every]:
        frame = image.frame()
        for instance in image.instances:
            mask = image.mask(instance)
            yield (
                "other",
                int(rng.choice([n for n in numbers if n != instance.number])),
                frame,
                mask,
            )
            if (moved := table_mask(image, mask, rng)) is not None:
                yield "table", instance.number, frame, moved
