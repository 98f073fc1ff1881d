import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import make_pose
from se3flow_ros.tracking.motion import Motion
from support import errors


@pytest.mark.parametrize("seed", range(5))
def test_a_steady_motion_is_predicted_across_a_dropped_frame(seed):
    turn, move = np.random.default_rng(seed).normal(size=(2, 3)) * [[1.0], [0.2]]
    start = Rotation.random(rng=seed)

    def pose(time):
        return make_pose((Rotation.from_rotvec(turn * time) * start).as_matrix(), move * time)

    motion = Motion(pose(0), 0.0, 0.1)
    for time in np.arange(1, 21) / 30:
        motion.measure(pose(time), time)
    later = time + 2 / 30
    predicted, held = errors(motion.predict(later), pose(later)), errors(pose(time), pose(later))
    assert (np.array(predicted) < 0.2 * np.array(held)).all()


def test_a_spin_that_is_never_measured_dies_away():
    motion = Motion(np.eye(4), 0.0, 0.1)
    motion.measure(make_pose(Rotation.from_euler("z", 0.2).as_matrix(), np.zeros(3)), 1 / 30)
    assert motion.moving
    for time in np.arange(2, 150) / 30:
        motion.measure(motion.predict(time), time)
    assert not motion.moving
