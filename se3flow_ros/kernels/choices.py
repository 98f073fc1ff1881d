"""Drawing, thinning and grouping items. `near` (N, N) says which lie together."""

import numpy as np

from se3flow_ros.kernels.jit import B2, F1, L1, kernel


@kernel
def draw(chances: F1, luck: F1) -> np.ndarray:
    """An index for each of `luck`, which lies below 1, in proportion to `chances`."""
    running, total = np.empty(len(chances)), 0.0
    for index in range(len(chances)):
        total += chances[index]
        running[index] = total
    drawn, span = np.zeros(len(luck), np.int64), len(chances)
    # All the bisections go in step, with no branch to guess.
    while span > 1:
        half = span // 2
        for index in range(len(luck)):
            drawn[index] += half * (running[drawn[index] + half - 1] <= luck[index] * total)
        span -= half
    return drawn


@kernel
def suppress(near: B2, order: L1, most: int) -> np.ndarray:
    """Up to `most` of the items in `order`, each near none of those before it."""
    kept, count = np.empty(len(order), np.int64), 0
    for item in order:
        clash = count == most
        for index in range(count):
            clash |= near[kept[index], item]
        kept[count] = item
        count += not clash
    return kept[:count]


@kernel
def components(near: B2) -> np.ndarray:
    """(N,) for each item, the first one that it is connected to."""
    labels, stack = np.empty(len(near), np.int64), np.empty(len(near), np.int64)
    labels[:] = -1
    for first in range(len(near)):
        if labels[first] < 0:
            labels[first], stack[0], height = first, first, 1
            while height:
                height -= 1
                item = stack[height]
                for other in range(len(near)):
                    if labels[other] < 0 and (near[item, other] or near[other, item]):
                        labels[other], stack[height] = first, other
                        height += 1
    return labels
