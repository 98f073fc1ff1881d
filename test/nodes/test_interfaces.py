import runpy

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from rclpy.serialization import deserialize_message
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.msg import Belief, Outcome
from se3flow_ros.nodes import messages
from se3flow_ros.nodes.parameters import from_values
from se3flow_ros.sensing.messages import pixels
from se3flow_ros.tracking.report import State
from se3flow_ros.views.planner import ViewConfig


def test_the_outcomes_constants_are_the_error_codes():
    assert [getattr(Outcome, code.name) for code in Code] == list(Code)


def test_the_beliefs_constants_are_the_states():
    assert [getattr(Belief, state.name) for state in State] == list(State)


def test_the_parameter_file_is_what_the_configs_say(config, capsys):
    runpy.run_path(str(config.parent / "scripts/write_parameters.py"))
    assert capsys.readouterr().out == (config / "parameters.yaml").read_text()


def test_whole_numbers_serve_as_floats():
    config = from_values("view", ViewConfig, {"standoff": 1, "elevations_deg": [30, 60]})
    assert config == ViewConfig(standoff=1.0, elevations_deg=(30.0, 60.0))


def test_a_misspelt_parameter_is_offered_the_nearest():
    with pytest.raises(Se3FlowError, match=r"Is view\.standoff meant"):
        from_values("view", ViewConfig, {"stand_off": 0.3})


def test_padded_big_endian_rows_are_read():
    values = np.arange(300, 312, dtype=">u2").reshape(3, 4)
    image = Image(
        height=3, width=3, step=8, encoding="16UC1", is_bigendian=1, data=values.tobytes()
    )
    assert np.array_equal(pixels(image)[..., 0], values[:, :3])


@pytest.mark.parametrize("frame", ["", "a", "lens", "camera", "panda_link0"])
@pytest.mark.parametrize("count", [1, 50])
def test_a_pose_array_is_serialised_as_ros_would(frame, count):
    poses = make_pose(Rotation.random(count, 0).as_matrix(), np.arange(3 * count).reshape(-1, 3))
    header = Header(frame_id=frame)
    expected = PoseArray(header=header, poses=messages.to_poses(poses))
    assert deserialize_message(messages.to_pose_array(header, poses), PoseArray) == expected
