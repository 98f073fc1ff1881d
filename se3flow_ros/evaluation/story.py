"""The demo's account of itself, in words and in a picture, with or without ROS."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from se3flow_ros.evaluation.plots import draw_hypotheses, draw_plan, draw_rotations
from se3flow_ros.frames.poses import invert
from se3flow_ros.grasping.grasp import Grasp
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.pipeline.local import Sighting
from se3flow_ros.sim.world import LiftJudge
from se3flow_ros.views.view import View

SETTLED = 0.9
"""The demos look until this confidence, to show the belief collapse. A grasp alone looks only
while that makes it likelier."""


class Story:
    """Tells each step through `say`, and keeps what the picture needs."""

    def __init__(self, model: PreparedObject, say: Callable[[str], None]) -> None:
        self._model, self._say = model, say
        self.sightings: list[Sighting] = []
        self.views: list[View] = []
        self.grasp: Grasp | None = None

    def saw(self, sighting: Sighting) -> None:
        """A new view."""
        self.sightings.append(sighting)
        belief = sighting.belief
        self._say(
            f"View {len(self.sightings)}: The mask has {sighting.mask.sum()} pixels. Spread "
            f"{np.degrees(belief.spread()):.1f}° (rms), confidence {belief.confidence:.2f}."
        )

    def ranked(self, views: list[View]) -> None:
        """The view planner's answer, the chosen view first."""
        self.views = self.views or views
        self._say(
            f"The best of {len(views)} reachable views should leave a spread of "
            f"{np.degrees(views[0].expected_trace ** 0.5):.1f}°."
        )

    def end(self, judge: LiftJudge) -> None:
        """The verdict of the physics."""
        self._say(
            f"{'Lifted' if judge.lifted else 'NOT lifted'}: the physics shows the object "
            f"{max(judge.height, 0) * 100:.1f} cm up, held for {judge.held_seconds:.1f} s."
        )

    def save(self, path: Path, room: np.ndarray, judge: LiftJudge) -> None:
        """A column for each view, the plan, and the room at the end."""
        count = len(self.sightings)
        figure = Figure(figsize=(3.3 * count + 8.4, 5.2), layout="constrained")
        widths = [3.3] * count + [4.2, 4.2]
        grid = figure.add_gridspec(2, count + 2, width_ratios=widths, height_ratios=[5, 3])
        if count:
            plan = figure.add_subplot(grid[:, -2], title="From above: first belief, views, grasp")
            draw_plan(plan, self._model, self.sightings[0].belief, self.views, self.grasp)
        for column, seen in enumerate(self.sightings):
            title = f"View {column + 1}: confidence {seen.belief.confidence:.2f}"
            in_camera = seen.belief.transformed(invert(seen.T_base_camera))
            draw_hypotheses(
                figure.add_subplot(grid[0, column], title=title), seen.frame, self._model, in_camera
            )
            draw_rotations(figure.add_subplot(grid[1, column], projection="mollweide"), seen.belief)
        title = f"Lifted {judge.height * 100:.0f} cm" if judge.lifted else "Not lifted"
        axes = figure.add_subplot(grid[:, -1], title=f"{title} (simulated)")
        margin = (room.shape[1] - round(0.95 * room.shape[0])) // 2
        axes.imshow(room[:, margin:-margin])
        axes.set_axis_off()
        figure.savefig(path, dpi=90)
        self._say(f"Picture: {path}")
