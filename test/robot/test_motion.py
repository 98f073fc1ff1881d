import numpy as np

from se3flow_ros.frames.poses import make_pose, shift
from se3flow_ros.robot import kinematics, panda
from se3flow_ros.robot.motion import Box, MotionPlanner


def pointing_down(x, y, z):
    return make_pose(np.diag([1.0, -1.0, -1.0]), [x, y, z])


def test_the_closed_form_agrees_with_the_urdf():
    links, rng = panda.Links(), np.random.default_rng(0)
    for joints in rng.uniform(kinematics.LOWER, kinematics.UPPER, (20, 7)):
        tree = {
            c: (p, T)
            for moving in (True, False)
            for p, c, T in links.transforms(joints, 0.0, moving)
        }
        frame, pose = panda.TCP_FRAME, np.eye(4)
        while frame != panda.BASE_FRAME:
            frame, pose = tree[frame][0], tree[frame][1] @ pose
        assert np.allclose(pose, kinematics.forward(joints), atol=1e-4)


def test_nothing_reaches_into_the_table():
    planner = MotionPlanner(table_height=0.1)
    assert planner.route_to_pose(panda.HOME, pointing_down(0.5, 0, 0.13)) is not None
    assert planner.route_to_pose(panda.HOME, pointing_down(0.5, 0, 0.1)) is None


def test_a_route_goes_around_a_box_in_the_way():
    planner = MotionPlanner(0.0, [Box(shift(0.5, 0, 0.08), np.array([0.05, 0.03, 0.08]))])
    start = planner.solutions(pointing_down(0.5, -0.3, 0.08), panda.HOME)[0]
    route = planner.route_to_pose(start, pointing_down(0.5, 0.3, 0.08))
    tips = np.array([kinematics.forward(q)[:3, 3] for leg in route for q in np.linspace(*leg, 100)])
    assert np.allclose(tips[-1], [0.5, 0.3, 0.08], atol=1e-3)
    assert tips[np.abs(tips[:, 1]) < 0.04, 2].min() > 0.16
