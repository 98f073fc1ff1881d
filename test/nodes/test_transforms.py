import numpy as np
import pytest
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.history import TransformHistory
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.nodes.messages import to_transform
from se3flow_ros.sensing.messages import from_transform, seconds

tf2_ros = pytest.importorskip("tf2_ros", reason="needs tf2_ros, which the ROS wheels lack")


def test_the_history_agrees_with_tf2():
    rng, ours, theirs = np.random.default_rng(0), TransformHistory(), tf2_ros.Buffer()
    tree = {"arm": "base", "hand": "arm", "lens": "hand", "table": "base", "mug": "table"}
    for child, parent in tree.items():
        static = child in ("lens", "table")
        for stamp in (
            [0.0] if static else rng.permutation([100, 100.9, *rng.uniform(100, 100.9, 9)])
        ):
            pose = make_pose(Rotation.random(random_state=rng).as_matrix(), rng.normal(size=3))
            link = to_transform(Time(seconds=stamp).to_msg(), parent, child, pose)
            (theirs.set_transform_static if static else theirs.set_transform)(link, "test")
            ours.add(parent, child, pose, None if static else seconds(link.header))
    for stamp in rng.uniform(100, 100.9, 200):
        target, source = map(str, rng.choice(["base", *tree], 2))
        expected = theirs.lookup_transform(target, source, Time(seconds=stamp)).transform
        assert np.allclose(ours.lookup(target, source, stamp), from_transform(expected), atol=1e-4)
