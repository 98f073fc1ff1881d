import numpy as np
import pytest

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import shift
from se3flow_ros.objects.prepared import MUG_CATEGORY, PreparedObject, find_object
from se3flow_ros.views.planner import ViewConfig, ViewPlanner
from support import T_MESH_NOCS, belief_of, bowl, labelled_box, yawed

LOW = ViewConfig(elevations_deg=(10.0,))


@pytest.fixture
def arc(mug):
    """The handle points roughly along +x, so a camera on the -x side learns nothing."""
    return belief_of(mug, [shift(x=0.5) @ yawed(yaw) for yaw in np.linspace(-0.4, 0.4, 9)])


def test_the_chosen_view_shows_the_handle(mug, arc):
    views = ViewPlanner(mug, LOW).rank(arc, lambda pose: 1.0)
    blind = min(views, key=lambda view: view.pose[0, 3])
    assert views[0].pose[0, 3] > 0.4
    assert views[0].expected_trace < 0.1 * arc.spread() ** 2
    assert blind.expected_trace == pytest.approx(arc.spread() ** 2, rel=0.1)


@pytest.mark.parametrize("side", [-1, 1])
def test_ties_go_to_the_shorter_move(mug, arc, side):
    views = ViewPlanner(mug, LOW).rank(
        arc, lambda T: 1 - side * T[1, 3] if abs(T[1, 3]) > 0.1 else np.inf
    )
    assert side * views[0].pose[1, 3] > 0


def test_unreachable_views_are_left_out(mug, arc):
    views = ViewPlanner(mug, LOW).rank(arc, lambda pose: 1.0 if pose[1, 3] > 0.1 else np.inf)
    assert min(view.pose[1, 3] for view in views) > 0.1


def test_no_view_helps_a_settled_belief(mug):
    with pytest.raises(Se3FlowError) as caught:
        ViewPlanner(mug).rank(belief_of(mug, [shift(x=0.5)]), lambda pose: 1.0)
    assert caught.value.code == Code.NO_VIEW_HELPS


def test_no_view_helps_a_bowl_whatever_its_yaw(prepared):
    model = PreparedObject.load(prepared(bowl))
    with pytest.raises(Se3FlowError) as caught:
        ViewPlanner(model).rank(belief_of(model, [yawed(yaw) for yaw in range(6)]), lambda T: 1.0)
    assert caught.value.code == Code.NO_VIEW_HELPS


def test_a_view_is_sought_for_a_label(prepared):
    model = PreparedObject.load(prepared(labelled_box))
    views = ViewPlanner(model, LOW).rank(belief_of(model, [yawed(0), yawed(np.pi)]), lambda T: 1.0)
    assert abs(views[0].pose[0, 3]) > 0.2 and abs(views[-1].pose[0, 3]) < 0.05


@pytest.mark.parametrize("side", [-1, 1])
def test_a_wall_hides_the_object_from_its_side(mug, arc, side):
    wall = np.mgrid[0.3:0.75:0.01, 0.1:0.11:0.02, 0:0.3:0.01].reshape(3, -1).T * [1, side, 1]
    views = ViewPlanner(mug, LOW).rank(arc, lambda T: 1 - side * T[1, 3], wall)
    assert side * views[0].pose[1, 3] < 0.2
    behind = [view.expected_trace for view in views if side * view.pose[1, 3] > 0.25]
    assert min(behind) > 0.8 * arc.spread() ** 2


def test_no_view_is_nearer_than_the_camera_focuses(mug, arc):
    points = (arc.pose @ np.c_[mug.points.numpy() + mug.centre, np.ones(len(mug.points))].T)[:3].T
    for view in ViewPlanner(mug).rank(arc, lambda T: 1.0):
        assert np.linalg.norm(points - view.pose[:3, 3], axis=1).min() > 0.278


@pytest.mark.parametrize("scale", [0.7, 1.4])
def test_a_categorys_shape_takes_the_beliefs_size(scale):
    typical = PreparedObject.load(find_object(MUG_CATEGORY))
    shape = typical.sized(scale * typical.size.numpy())
    arc = belief_of(shape, [yawed(yaw) @ T_MESH_NOCS for yaw in np.linspace(-0.4, 0.4, 9)])
    best = ViewPlanner(typical, LOW).rank(arc, lambda pose: 1.0)[0]
    assert best.expected_trace < 0.2 * arc.spread() ** 2
    reach = float(shape.points.norm(dim=1).max())
    assert np.linalg.norm(best.pose[:3, 3]) == pytest.approx(LOW.standoff + reach, abs=0.003)
