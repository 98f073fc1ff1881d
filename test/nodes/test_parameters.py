"""A node reads a parameter file as people save them."""

from rcl_interfaces.srv import GetParameters

from ros_support import Probe
from se3flow_ros.nodes import graph

TEXT = """# Größe
arm:
  ros__parameters:
    cell:
      table_height: -1e-3
      workspace_low: [-1, -0.5, -1]
    pick: {force: 30, most_views: 2.0, forces: []}
"""


def test_crlf_a_bom_and_loosely_typed_numbers_are_read(tmp_path):
    (tmp_path / "a.yaml").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    with graph.running(["arm"], tmp_path, ["a.yaml"], {}) as processes:
        probe = Probe(processes)
        probe.diagnosis("")
        names = ["cell.table_height", "cell.workspace_low", "pick.force", "pick.most_views"]
        height, low, force, views = probe.call(
            GetParameters, "arm/get_parameters", names=names
        ).values
        probe.destroy_node()
    assert (height.double_value, force.double_value, views.integer_value) == (-0.001, 30, 2)
    assert list(low.double_array_value) == [-1, -0.5, -1]


def test_a_misspelt_key_ends_the_node_with_the_nearest_name(tmp_path, capfd):
    (tmp_path / "a.yaml").write_text(TEXT.replace("cell:", "cel:"))
    with graph.running(["arm"], tmp_path, ["a.yaml"], {}) as processes:
        assert processes["arm"].wait(60) == 2
    message = capfd.readouterr().err
    assert "Is cell.table_height meant" in message and "Traceback" not in message
