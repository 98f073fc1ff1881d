"""Pictures of a belief: its hypotheses over the image, and its rotations on a Mollweide map."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as MplPath

from se3flow_ros.belief.belief import Belief
from se3flow_ros.belief.summary import representatives
from se3flow_ros.frames.poses import transform
from se3flow_ros.geometry.camera import project
from se3flow_ros.geometry.raster import render_depth
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.robot import hand
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.views.view import View

AXIS_COLOURS = ("#e6392f", "#2ca02c", "#2f6be6")
OUTLINE_PIXELS = 220
MOST_DRAWN = 50
FACING_THE_CAMERA = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])
"""Optical axes as map axes: the map's middle points at the camera, and its top is the image's."""


def draw_hypotheses(
    axes: Axes,
    frame: Frame,
    model: PreparedObject,
    belief: Belief | None,
    truth: np.ndarray | None = None,
) -> None:
    """Each sample's outline and axes, the best pose's in white and the truth's in magenta."""
    drawn = [] if truth is None else [(truth, "magenta", 1.0, 1.0)]
    if belief is not None:
        model = model.sized(belief.size)
        samples = np.unique(belief.samples(MOST_DRAWN), axis=0)
        drawn = [
            *((sample, "#ffd400", 0.7, 0.55) for sample in samples),
            (belief.pose, "white", 1.2, 1.0),
            *drawn,
        ]
    poses = model.centred(np.array([pose for pose, *_ in drawn]))
    K = torch.tensor(frame.intrinsics.K, dtype=torch.float32, device=model.device)
    side = float(1.5 * model.diameter * K[0, 0] / poses.p[-1, 2])
    corner = project(poses.p[-1:], K)[0].cpu().numpy() - side / 2
    zoom = OUTLINE_PIXELS / side
    window = K.new_tensor([[zoom, 0, -zoom * corner[0]], [0, zoom, -zoom * corner[1]], [0, 0, 1]])
    size = (OUTLINE_PIXELS, OUTLINE_PIXELS)
    covered = render_depth(poses.apply(model.vertices), model.faces, window @ K, *size).isfinite()
    grid = np.stack(np.meshgrid(*[np.arange(OUTLINE_PIXELS) / zoom] * 2), -1) + corner
    u, v = np.moveaxis(frame.intrinsics.distort(grid), -1, 0)
    tips = torch.cat([K.new_zeros(1, 3), 0.45 * model.diameter * torch.eye(3, device=K.device)])
    lines = frame.intrinsics.distort(project(poses.apply(tips), K).cpu().numpy())

    axes.imshow(frame.colour)
    for (_, colour, width, alpha), silhouette, ends in zip(
        drawn, covered.cpu().numpy(), lines, strict=True
    ):
        if silhouette.any():
            axes.contour(u, v, silhouette, [0.5], colors=colour, linewidths=width, alpha=alpha)
        for tip, shade in enumerate(AXIS_COLOURS if colour != "magenta" else (), 1):
            axes.plot(*ends[[0, tip]].T, color=shade, linewidth=2 if colour == "white" else 0.6)
    axes.set(xlim=(corner[0], corner[0] + side), ylim=(corner[1] + side, corner[1]))
    axes.set_axis_off()


def draw_rotations(
    axes: Axes, belief: Belief, to_map: np.ndarray = np.eye(3), truth: np.ndarray | None = None
) -> None:
    """Where each hypothesis points the object's x, y and z axes. Area shows weight."""

    def places(poses: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = to_map @ poses[:, :3, axis].T
        return np.arctan2(y, x), np.arcsin(z.clip(-1, 1))

    areas = 45 * belief.weights / belief.weights.max()
    for axis, colour in enumerate(AXIS_COLOURS):
        axes.scatter(
            *places(belief.poses, axis), areas, colour, alpha=0.6, linewidths=0, label="xyz"[axis]
        )
        if truth is not None:
            axes.scatter(*places(truth[None], axis), 130, colour, marker="+", linewidths=1)
    axes.grid(alpha=0.35)
    axes.set(xticklabels=[], yticklabels=[])
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize=9)


def draw_plan(
    axes: Axes, model: PreparedObject, belief: Belief, views: list[View], grasp: Grasp | None
) -> None:
    """Ghosts of the object by mass, the candidate views by score, and the grasp; z is up."""
    poses, masses = representatives(model, belief, 6, np.radians(12))
    for corners, mass in zip(
        poses.apply(model.vertices).cpu().numpy(), masses.tolist(), strict=True
    ):
        faces = corners[model.faces.cpu().numpy(), :2]
        # Faces that all wind one way fill as one shape, with one transparency.
        edges = faces[:, 1:] - faces[:, :1]
        faces = np.where(np.linalg.det(edges)[:, None, None] < 0, faces[:, ::-1], faces)
        outline = MplPath.make_compound_path_from_polys(faces)
        axes.add_patch(
            PathPatch(outline, facecolor="#e0a000", linewidth=0, alpha=0.12 + 0.7 * mass)
        )
    if views:
        x, y = np.array([view.pose[:2, 3] for view in views]).T
        spreads = np.degrees(np.sqrt([view.expected_trace for view in views]))
        dots = axes.scatter(x, y, 45, spreads, cmap="viridis_r", vmin=0)
        axes.scatter(x[0], y[0], 220, "none", edgecolors="black")
        axes.figure.colorbar(
            dots,
            ax=axes,
            location="right",
            shrink=0.6,
            label="Spread left by each view (°); ringed: chosen",
        )
    if grasp is not None:
        for ends in transform(grasp.pose, hand.SKETCH)[:, :2].reshape(-1, 2, 2):
            axes.plot(*ends.T, color="#d01060", linewidth=2)
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")


def save_estimate(path: Path, frame: Frame, model: PreparedObject, belief: Belief) -> None:
    """The picture of `se3flow estimate`."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    grid = figure.add_gridspec(1, 2, width_ratios=(2, 3))
    overlay = figure.add_subplot(grid[0], title=f"Confidence {belief.confidence:.2f}")
    draw_hypotheses(overlay, frame, model, belief)
    title = "The object's axes; the middle points at the camera"
    sphere = figure.add_subplot(grid[1], projection="mollweide", title=title)
    draw_rotations(sphere, belief, FACING_THE_CAMERA)
    figure.savefig(path, dpi=110)


def save_not_found(path: Path, frame: Frame, mask: np.ndarray | None, reason: str) -> None:
    """The image with the mask that was tried, if one was."""
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(frame.colour)
    if mask is not None:
        axes.imshow(np.ma.masked_equal(mask, False), cmap="autumn", alpha=0.5)
    axes.set_title(f"Not found. {reason}", fontsize=10, wrap=True, parse_math=False)
    axes.set_axis_off()
    figure.savefig(path, dpi=110)
