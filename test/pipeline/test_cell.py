from dataclasses import replace

import numpy as np
import pytest

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import shift, transform
from se3flow_ros.pipeline.cell import Cell, CellConfig, Measured
from se3flow_ros.pipeline.surroundings import Surroundings
from se3flow_ros.robot import hand, kinematics, panda
from se3flow_ros.robot.limits import FR3
from se3flow_ros.robot.motion import sample_path

HAND = kinematics.forward(panda.HOME)


def unseen_after(sight, frame):
    surroundings = Surroundings(0.0)
    surroundings.update(frame, sight.T_base_camera, [sight.mask], np.zeros((0, 3)))
    return surroundings.unseen.tops


def test_an_objects_shadow_is_unseen_and_the_table_before_it_is_not(hidden):
    tops, mug = unseen_after(hidden, hidden.frame), hidden.T_base_object[:2, 3]
    away = mug - hidden.T_base_camera[:2, 3]
    away /= np.linalg.norm(away)

    def height(distance):
        near = np.linalg.norm(tops[:, :2] - mug - distance * away, axis=1) < 0.015
        return tops[near, 2].max(initial=0)

    assert height(-0.09) == 0 and height(0.08) > 0.04 and height(0.3) < height(0.08)


def test_holes_in_the_depth_clear_nothing(hidden):
    blind = replace(hidden.frame, depth=hidden.frame.depth * np.nan)
    assert unseen_after(hidden, blind)[:, 2].min() > 0.28


def test_the_whole_hand_stays_inside_the_workspace():
    config = CellConfig(workspace_high=(0.95, 0.35, 1.2))
    cell = Cell(config, panda.HOME, {})
    assert cell.route_to_hand(shift(y=0.3) @ HAND) is None
    [path] = cell.route_to_hand(shift(y=0.2) @ HAND, straight=True)
    corners = np.array([[0, side * hand.PALM_HALF_SIZE[1], -0.05] for side in (1, -1)])
    assert transform(kinematics.forward(path[-1]), corners)[:, 1].max() < 0.35
    with pytest.raises(Se3FlowError, match="Guide it"):
        Cell(replace(config, workspace_high=(0.95, 0.35, 0.4)), panda.HOME, {}).check_start()


def test_the_cameras_body_is_where_its_calibration_says():
    post = transform(HAND, np.array([[-0.085, 0.0, -0.08]]))
    behind = Measured(post, T_tcp_camera=np.diag([-1, -1, 1, 1]) @ panda.T_TCP_CAMERA)
    goal = shift(z=0.01) @ HAND
    assert Cell(CellConfig(), panda.HOME, {}, Measured(post)).route_to_hand(goal, True)
    assert not Cell(CellConfig(), panda.HOME, {}, behind).route_to_hand(goal, True)


def test_an_fr3_keeps_to_its_own_limits():
    cell, rng = Cell(CellConfig(robot="fr3"), panda.HOME, {}), np.random.default_rng(0)
    goals = [
        shift(*move) @ HAND for move in rng.uniform([-0.1, -0.4, -0.3], [0.3, 0.4, 0.2], (20, 3))
    ]
    paths = [path for goal in goals for path in cell.route_to_hand(goal) or []]
    postures = np.vstack([sample_path(path, 0.1) for path in paths])
    assert len(paths) > 15 and ((postures > FR3.lower) & (postures < FR3.upper)).all()
