import numpy as np
import pytest

from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.robot import hand, kinematics, panda
from se3flow_ros.robot.limits import PANDA
from se3flow_ros.robot.motion import MotionPlanner
from se3flow_ros.robot.obstacles import Box, columns


def pointing_down(x, y, z):
    return make_pose(np.diag([1.0, -1.0, -1.0]), [x, y, z])


def test_the_closed_form_agrees_with_the_urdf():
    links, rng = panda.Links(), np.random.default_rng(0)
    for joints in rng.uniform(PANDA.lower + 0.05, PANDA.upper - 0.05, (20, 7)):
        tree = {
            c: (p, T)
            for moving in (True, False)
            for p, c, T in links.transforms(joints, 0.0, moving)
        }
        frame, pose = panda.TCP_FRAME, np.eye(4)
        while frame != panda.BASE_FRAME:
            frame, pose = tree[frame][0], tree[frame][1] @ pose
        assert np.allclose(pose, kinematics.forward(joints), atol=1e-4)


def route(planner, start, goal):
    return planner.route(start, planner.solutions(goal, start))


def test_nothing_reaches_into_the_table():
    planner = MotionPlanner(table_height=0.1)
    assert route(planner, panda.HOME, pointing_down(0.5, 0, 0.13)) is not None
    assert route(planner, panda.HOME, pointing_down(0.5, 0, 0.1)) is None


@pytest.mark.parametrize("height", [0.16, 0.8], ids=["over", "around"])
def test_a_route_avoids_a_wall_in_the_way(height):
    planner = MotionPlanner(
        0.0, [Box.between(np.array([0.3, -0.02, 0]), np.array([0.9, 0.02, height]))]
    )
    start = planner.solutions(pointing_down(0.5, -0.3, 0.08), panda.HOME)[0]
    legs = route(planner, start, pointing_down(0.5, 0.3, 0.08))
    tips = np.array([kinematics.forward(q)[:3, 3] for leg in legs for q in np.linspace(*leg, 200)])
    crossing = tips[np.abs(tips[:, 1]) < 0.03]
    assert np.allclose(tips[-1], [0.5, 0.3, 0.08], atol=1e-3) and len(crossing)
    assert ((crossing[:, 2] > height) | (crossing[:, 0] < 0.3)).all()


def test_the_cameras_body_counts():
    camera = (kinematics.forward(panda.HOME) @ shift(*hand.CAMERA_CENTRE))[:3, 3] + np.array(
        [0.02, 0, 0]
    )
    free = [
        MotionPlanner(0.0, [Box(shift(*camera + gap), np.full(3, 0.005))], margin=0).is_free(
            panda.HOME
        )
        for gap in ([0, 0, 0], [0.01, 0, 0])
    ]
    assert free == [False, True]


def test_columns_hold_every_voxel_and_what_is_below():
    voxels = (np.random.default_rng(0).integers([-4, -4, 2], [4, 4, 9], (60, 3)) + 0.5) * 0.01
    boxes = columns(voxels, 0.0)
    for point in np.vstack([voxels, voxels * [1, 1, 0.1]]):
        assert sum((np.abs(point - box.pose[:3, 3]) < box.half_size).all() for box in boxes) == 1
