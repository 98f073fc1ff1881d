"""How far a belief is from the truth, and how well many beliefs knew it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import logsumexp

from se3flow_ros.belief.belief import RIGHT_ANGLE, RIGHT_DISTANCE, Belief
from se3flow_ros.frames.poses import transform
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.sensing.frame import Frame

SPIN_STEPS = 360
KERNEL = math.radians(3)
"""The standard deviation, about each axis, by which hypotheses become a density on SO(3)."""
UNIFORM_SHARE = 1e-3
"""Of that density. It bounds the cost of a miss."""
WORST_NLL = math.log(math.pi**2 / UNIFORM_SHARE)
BINS = 10


@dataclass(frozen=True)
class Shape:
    """What scoring needs of an object, in the mesh file's frame."""

    points: np.ndarray
    """(N, 3), evenly over the surface."""
    centre: np.ndarray
    diameter: float
    symmetry: Symmetry

    def errors(self, poses: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Radians and metres (N,) from poses (N, 4, 4) to the truth's nearest equivalent."""
        if len(self.symmetry.axes) == 3:
            pivot = np.r_[self.symmetry.pivot, 1]
            return np.zeros(len(poses)), np.linalg.norm((poses - truth) @ pivot, axis=1)
        copies = truth @ self.symmetry.transforms(SPIN_STEPS)
        traces = np.einsum("nij,sij->ns", poses[:, :3, :3], copies[:, :3, :3])
        offsets = (poses - copies[traces.argmax(1)]) @ np.r_[self.centre, 1]
        return np.arccos(((traces.max(1) - 1) / 2).clip(-1, 1)), np.linalg.norm(offsets, axis=1)

    def nearest_copy(self, truth: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The truth's equivalent that is turned least from `pose`."""
        copies = truth @ self.symmetry.transforms(SPIN_STEPS)
        return np.asarray(copies[np.einsum("ij,sij->s", pose[:3, :3], copies[:, :3, :3]).argmax()])

    def is_right(self, poses: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(N,) within 10 degrees and 5 cm."""
        angles, distances = self.errors(poses, truth)
        return np.asarray((angles < RIGHT_ANGLE) & (distances < RIGHT_DISTANCE))


def score(belief: Belief, truth: np.ndarray, shape: Shape, frame: Frame) -> dict[str, float]:
    """One instance's errors. See docs/evaluation.md."""
    [angle], [distance] = shape.errors(belief.pose[None], truth)
    placed, samples = transform(belief.pose, shape.points), belief.samples(50)
    copies = transform(truth @ shape.symmetry.transforms(SPIN_STEPS // 2), shape.points)
    if len(copies) > 1:
        add = cKDTree(placed).query(copies[0])[0].mean()
    else:
        add = np.linalg.norm(placed - copies[0], axis=1).mean()
    seen, true = (
        (points @ frame.intrinsics.K.T)[..., :2] / points[..., 2:] for points in (placed, copies)
    )
    modes = np.array([mode.pose for mode in belief.modes])
    return {
        "confidence": belief.confidence,
        "angle_deg": math.degrees(angle),
        "distance": float(distance),
        "add": float(add / shape.diameter),
        "mssd": float(np.linalg.norm(placed - copies, axis=-1).max(1).min() / shape.diameter),
        "mspd": float(
            np.linalg.norm(seen - true, axis=-1).max(1).min() * 640 / frame.depth.shape[1]
        ),
        "nll": rotation_nll(belief, truth, shape.symmetry),
        "covered": float(shape.is_right(samples, truth).any()),
        "mode_hit": float(shape.is_right(modes, truth).any()),
        "gathered": float(shape.is_right(samples, belief.pose).mean()),
    }


def rotation_nll(belief: Belief, truth: np.ndarray, symmetry: Symmetry) -> float:
    """Minus the log density at the true rotation, averaged over its equivalents.

    SO(3) has the volume pi^2, so that knowing nothing costs 2.29.
    """
    if len(symmetry.axes) == 3:
        return math.log(math.pi**2)
    copies = (truth @ symmetry.transforms(SPIN_STEPS))[:, :3, :3]
    cosines = (np.einsum("nij,sij->ns", belief.poses[:, :3, :3], copies) - 1) / 2
    logs = -((np.arccos(cosines.clip(-1, 1)) / KERNEL) ** 2) / 2 - 1.5 * math.log(
        2 * math.pi * KERNEL**2
    )
    # A rotation vector's unit volume is an eighth of SO(3)'s.
    density = 8 * math.exp(logsumexp(logs, b=belief.weights[:, None])) / len(copies)
    return -math.log((1 - UNIFORM_SHARE) * density + UNIFORM_SHARE / math.pi**2)


def reliability(confidences: np.ndarray, right: np.ndarray) -> list[tuple[float, float, int]]:
    """Mean confidence, share right and count, for each of ten equal bins that is not empty."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    members = [bins == number for number in np.unique(bins)]
    return [(float(confidences[m].mean()), float(right[m].mean()), int(m.sum())) for m in members]


def column(scores: list[dict[str, float]], name: str, missing: float = math.inf) -> np.ndarray:
    """One figure of every instance. An instance that was not found has no figures."""
    return np.array([entry.get(name, missing) for entry in scores])


def within(scores: list[dict[str, float]], degrees: float, centimetres: float) -> np.ndarray:
    """Which instances meet both limits."""
    return (column(scores, "angle_deg") < degrees) & (
        column(scores, "distance") < centimetres / 100
    )


def overall(scores: list[dict[str, float]]) -> dict[str, float | None]:
    """The figures of a set of instances. One that was not found is wrong, at confidence 0."""
    right, confidences = within(scores, 10, 5), column(scores, "confidence", 0.0)
    steps = np.arange(1, 11)[:, None]
    brier, constant = np.mean((confidences - right) ** 2), right.var()
    sizes = [entry["size_error"] for entry in scores if "size_error" in entry]
    figures = {
        **{
            f"{d}deg_{c}cm": within(scores, d, c).mean()
            for d, c in ((5, 2), (5, 5), (10, 2), (10, 5))
        },
        "add_s": (column(scores, "add") < 0.1).mean(),
        "mssd_recall": (column(scores, "mssd") < 0.05 * steps).mean(),
        "mspd_recall": (column(scores, "mspd") < 5 * steps).mean(),
        "nll": column(scores, "nll", WORST_NLL).mean(),
        "coverage": column(scores, "covered", 0.0).mean(),
        "mode_recall": column(scores, "mode_hit", 0.0).mean(),
        "calibration_error": sum(abs(c - r) * n for c, r, n in reliability(confidences, right))
        / len(right),
        "brier": brier,
        "brier_gain": 1 - brier / constant if constant else None,
        "size_error": np.median(sizes) if sizes else None,
        "right_and_sure": (confidences[right] > 0.9).mean() if right.any() else None,
    }
    return {
        "instances": len(scores),
        "found": sum(map(bool, scores)),
        "wrong_and_sure": int((confidences[~right] > 0.9).sum()),
        **{name: None if value is None else float(value) for name, value in figures.items()},
    }
