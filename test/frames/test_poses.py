import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames import poses
from se3flow_ros.frames.history import TransformHistory
from support import yawed


def test_quaternions_are_xyzw_and_rotate_before_they_move():
    T = poses.from_quaternion([1, 2, 3], [0, 0, np.sqrt(0.5), np.sqrt(0.5)])
    assert np.allclose(T @ [1, 0, 0, 1], [1, 3, 3, 1])


def test_poses_agree_with_tf_transformations():
    tf = pytest.importorskip("tf_transformations")
    rng = np.random.default_rng(0)
    for rotation in Rotation.random(200, rng=rng):
        position, xyzw = rng.normal(size=3), rotation.as_quat()
        theirs = tf.concatenate_matrices(
            tf.translation_matrix(position), tf.quaternion_matrix(xyzw)
        )
        ours = poses.from_quaternion(position, xyzw)
        assert np.allclose(ours, theirs)
        assert np.allclose(poses.invert(ours), tf.inverse_matrix(theirs))
        assert np.isclose(abs(poses.to_quaternion(ours)[1] @ tf.quaternion_from_matrix(theirs)), 1)


def test_a_zero_quaternion_is_refused():
    with pytest.raises(Se3FlowError, match="quaternion"):
        poses.from_quaternion([0, 0, 0], [0, 0, 0, 0])


def test_an_orbit_looks_at_its_target_upright():
    target = np.array([0.5, 0.1, 0.0])
    T = poses.orbit(target, 0.4, 1.0, 0.5)
    assert np.allclose(poses.transform(poses.invert(T), target[None]), [[0, 0, 0.4]])
    assert np.isclose(T[2, 0], 0) and T[2, 1] < 0


@pytest.fixture
def history():
    history = TransformHistory()
    history.add("base", "hand", np.eye(4), 10.0)
    history.add("base", "hand", poses.shift(x=1) @ yawed(1.0), 11.0)
    history.add("hand", "camera", poses.shift(z=0.1), None)
    history.add("base", "table", poses.shift(y=2), None)
    return history


def test_the_history_interpolates_across_branches(history):
    expected = poses.shift(0.25, -2, 0.1) @ yawed(0.25)
    assert np.allclose(history.lookup("table", "camera", 10.25), expected)


def test_the_history_never_extrapolates(history):
    with pytest.raises(Se3FlowError, match="does not cover"):
        history.lookup("base", "camera", 11.1)


def test_the_history_names_frames_that_are_not_joined(history):
    with pytest.raises(Se3FlowError, match="'camera' to 'map'"):
        history.lookup("map", "camera")


def test_a_jump_back_in_time_starts_the_history_again(history):
    history.add("base", "hand", poses.shift(x=5), 2.0)
    assert np.allclose(history.lookup("base", "hand"), poses.shift(x=5))
