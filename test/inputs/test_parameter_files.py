import pytest
import yaml

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.nodes.parameter_files import mend
from se3flow_ros.nodes.parameters import from_values, strangers
from se3flow_ros.pipeline.cell import CellConfig


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/**:\n  ros_parameters:\n    cell: {robot: fr3}\n", "Is 'ros__parameters' meant"),
        ("cell:\n  robot: fr3\n", "outside a section"),
        ("ros__parameters:\n  cell: {robot: fr3}\n", "outside a section"),
        ("/**:\n\tros__parameters: {}\n", "line 2"),
        ("", "empty"),
    ],
)
def test_a_file_that_would_be_passed_over_is_refused(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(Se3FlowError, match=f"(?s)mine.yaml.*{cause}"):
        mend(tmp_path / "mine.yaml")


def test_other_nodes_sections_and_quoted_numbers_stay_as_they_are(tmp_path):
    text = "rviz: {ros__parameters: {a: '12', b: [1, 2], c: [é, b]}}\n"
    text += "lab: {x: {ros__parameters: {d: 1}}}"
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    assert yaml.safe_load(mend(tmp_path / "mine.yaml")) == yaml.safe_load(text)


def test_a_misspelt_group_is_offered_the_nearest():
    assert strangers(["cell.robot", "use_sim_time", "robot_description"]) == ["robot_description"]
    with pytest.raises(Se3FlowError, match=r"Is franka\.dynamics meant"):
        strangers(["franky.dynamics"])


def test_a_value_that_is_not_a_number_is_refused():
    with pytest.raises(Se3FlowError, match="finite"):
        from_values("cell", CellConfig, {"table_height": float("nan")})
