"""The mask that a pose and the depth imply, and how the pose stands in it. Images are (H, W)."""

import numpy as np

from se3flow_ros.kernels.images import spread
from se3flow_ros.kernels.jit import B2, F1, F2, F3, I2, TINY, ZERO, kernel, single
from se3flow_ros.kernels.residuals import Surface, distances_within, eye_of, look_along, make_work
from se3flow_ros.kernels.vectors import column, dot, matrix, minus, put_row, row

OUTLINE_POINTS = 512
FEWEST_AROUND = 200


@kernel
def around(surface: Surface, R: F3, p: F2, cloud: F2, reach: float, luck: F1) -> np.ndarray:
    """(N, 3) of `cloud` that lie near the first pose and are not of it, drawn by `luck` below 1."""
    places, count, limit = np.empty(len(cloud), np.uint32), 0, single(2.4) * surface.radius + reach
    for i in range(len(cloud)):
        offset = minus(row(cloud, i), row(p, 0))
        places[count] = i
        count += (cloud[i, 2] > ZERO) & (dot(offset, offset) < limit * limit)
    points, kept = np.empty((len(luck) * (count > FEWEST_AROUND), 3), single), 0
    for i in range(len(points)):
        put_row(points, i, row(cloud, places[int(np.float64(luck[i]) * count)]))
    gaps = distances_within(surface, R, p, points, single(np.inf))
    for i in range(len(points)):
        put_row(points, kept, row(points, i))
        kept += gaps[0, i] > single(0.2) * surface.radius
    return points[:kept]


@kernel
def predict(
    surface: Surface,
    R: F3,
    p: F2,
    cloud: F2,
    shades: I2,
    free: B2,
    on_support: B2,
    chances: F1,
    own: F1,
    noise: float,
    reach: float,
) -> np.ndarray:
    """See `tracking.silhouette.predict_mask`. `chances` and `own` are by shade."""
    (height, width), radius = shades.shape, surface.radius
    each = distances_within(surface, R, p, cloud, single(1.4) * radius + reach)
    gaps, others, size = each[0], np.zeros(len(own), np.int32), 0
    for k in range(1, len(R)):
        for i in range(len(gaps)):
            gaps[i] = each[k, i] if each[k, i] < gaps[i] else gaps[i]
    # A neighbour that touches the object lies on its surface too, but goes on beyond it.
    apart = max(reach, single(0.16) * radius)
    for v in range(height):
        for u in range(width):
            gap = gaps[v * width + u]
            others[shades[v, u]] += (gap > apart) & (gap < np.inf) & (not on_support[v, u])
            size += gap < reach
    measured = np.zeros((height, width), single)
    for v in range(height):
        for u in range(width):
            gap, shade = gaps[v * width + u], shades[v, u]
            if gap < reach and cloud[v * width + u, 2] > ZERO:
                foreign = others[shade] > 3 + 8 * size * own[shade]
                standing = (gap < 2.5 * noise or chances[shade] > 0.2) and not foreign
                measured[v, u] = chances[shade] > 0.8 if on_support[v, u] else standing
    mask, beside = np.empty((height, width), np.bool_), spread(measured, 2)
    for v in range(height):
        for u in range(width):
            hole = beside[v, u] > ZERO and cloud[v * width + u, 2] == ZERO
            shown = measured[v, u] > ZERO or (hole and chances[shades[v, u]] > 0.4)
            mask[v, u] = shown and free[v, u]
    return mask


@kernel
def shares(
    surface: Surface, R: F3, p: F2, K: F2, depth: F2, mask: B2, noise: float
) -> tuple[float, float, float]:
    """Of the outline of the first pose: shown, in empty space, and covered."""
    (height, width), work, size = mask.shape, make_work(), np.empty(2, single)
    count, eye = min(OUTLINE_POINTS, surface.points.shape[1]), eye_of(matrix(R, 0), row(p, 0))
    size[0], size[1] = width + 2, height + 2
    look_along(surface, matrix(R, 0), row(p, 0), K, size, count, work)
    total, shown, empty, covered = TINY, ZERO, ZERO, ZERO
    for i in range(count):
        facing, own = max(dot(column(surface.normals, i), eye), ZERO), work.placed[2, i]
        v, u = work.pixel[i] // (width + 2) - 1, work.pixel[i] % (width + 2) - 1
        total += facing
        if not (facing > ZERO and 0 <= u < width and 0 <= v < height):
            continue
        if mask[v, u]:
            shown += facing
            continue
        # An outline is known to a pixel or so: a point counts as in empty space only if it still
        # is when moved that far.
        nearest = np.inf
        for y in range(max(v - 1, 0), min(v + 2, height)):
            for x in range(max(u - 1, 0), min(u + 2, width)):
                nearest = min(nearest, depth[y, x]) if depth[y, x] > ZERO else nearest
        empty += facing * (own + 4 * noise < nearest < np.inf)
        covered += facing * (ZERO < depth[v, u] < own - 3 * noise)
    return shown / total, empty / total, covered / total
