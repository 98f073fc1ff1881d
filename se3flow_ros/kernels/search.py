"""Where each rotation of the search starts."""

import numpy as np

from se3flow_ros.kernels.jit import F1, F2, F3, ONE, ZERO, kernel, single
from se3flow_ros.kernels.vectors import column, plus, put_row, times


@kernel
def middles(shown: F3, hidden: F2, shares: F1) -> np.ndarray:
    """(K, 3) the mean of a share of the points `shown` (K, 3, N): those least towards `hidden`."""
    count = shown.shape[2]
    means, along = np.empty((len(shown), 3), single), np.empty(count, single)
    ranks = np.empty(count, single)
    for k in range(len(shown)):
        points = shown[k]
        for i in range(count):
            along[i], ranks[i] = points[0, i] * hidden[k, 0] + points[1, i] * hidden[k, 1], ZERO
        # Counting is vectorised, and sorting is not.
        for other in range(count * (shares[k] < ONE)):
            limit = along[other]
            for i in range(count):
                ranks[i] += ONE if limit < along[i] else ZERO
        total, sums = ZERO, (ZERO, ZERO, ZERO)
        for i in range(count):
            kept = ONE if ranks[i] < shares[k] * single(count) else ZERO
            total, sums = total + kept, plus(sums, times(column(points, i), kept))
        put_row(means, k, times(sums, ONE / total))
    return means
