"""Histograms over brightness and hue."""

import math

import numpy as np

from se3flow_ros.kernels.jit import B2, F2, F3, HALF, I2, ONE, TINY, ZERO, kernel, single
from se3flow_ros.kernels.vectors import clamp, row, turned

BINS = 12
DARK = single(0.15)
"""Added to the brightness, so that the noise of a dark pixel is no hue."""
LEAK = single(0.15)
"""The share of a bin's count that each of its neighbours gets too."""


@kernel
def shades(colour: F3, mixing: F2) -> np.ndarray:
    """(H, W) each colour's bin. Hue is relative to brightness, so shadows keep it."""
    found, size = np.empty(colour.shape[:2], np.int32), single(BINS)
    tones, middle = (row(mixing, 0), row(mixing, 1), row(mixing, 2)), HALF * (size + ONE)
    for v in range(colour.shape[0]):
        line = colour[v]
        for u in range(colour.shape[1]):
            brightness, red, yellow = turned(tones, row(line, u))
            scale = single(0.75) * size / (brightness + DARK)
            first = np.int32(clamp(math.sqrt(brightness) * size, ZERO, size - ONE))
            second = np.int32(clamp(red * scale + middle, ZERO, size - ONE))
            third = np.int32(clamp(yellow * scale + middle, ZERO, size - ONE))
            found[v, u] = (first * BINS + second) * BINS + third
    return found


@kernel
def histograms(shades: I2, mask: B2) -> tuple[np.ndarray, np.ndarray]:
    """Of the mask and of the rest, smoothed, each summing to 1."""
    counts, before = np.zeros((2, BINS**3), single), np.empty(BINS**3, single)
    for v in range(mask.shape[0]):
        for u in range(mask.shape[1]):
            counts[1 - mask[v, u], shades[v, u]] += ONE
    for part in range(2):
        own, total = counts[part], TINY
        for stride in (1, BINS, BINS**2):
            for i in range(BINS**3):
                before[i] = own[i]
            for first in range(0, BINS**3, stride * BINS):
                for i in range(first, first + stride * (BINS - 1)):
                    own[i] += LEAK * before[i + stride]
                    own[i + stride] += LEAK * before[i]
        for i in range(BINS**3):
            total += own[i]
        for i in range(BINS**3):
            own[i] /= total
    return counts[0], counts[1]
