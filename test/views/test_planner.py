import numpy as np
import pytest

from se3flow_ros.errors import Code, Se3FlowError
from se3flow_ros.frames.poses import shift
from se3flow_ros.views.planner import ViewConfig, rank_views
from support import belief_of, yawed

LOW = ViewConfig(elevations_deg=(10.0,))


@pytest.fixture
def arc(mug):
    """The handle points roughly along +x, so a camera on the -x side learns nothing."""
    return belief_of(mug, [shift(x=0.5) @ yawed(yaw) for yaw in np.linspace(-0.4, 0.4, 9)])


def test_the_chosen_view_shows_the_handle(mug, arc):
    views = rank_views(mug, arc, lambda pose: 1.0, LOW)
    blind = min(views, key=lambda view: view.pose[0, 3])
    assert views[0].pose[0, 3] > 0.4
    assert views[0].expected_trace < 0.1 * arc.spread() ** 2
    assert blind.expected_trace == pytest.approx(arc.spread() ** 2, rel=0.1)


@pytest.mark.parametrize("side", [-1, 1])
def test_ties_go_to_the_shorter_move(mug, arc, side):
    views = rank_views(
        mug, arc, lambda T: 1 - side * T[1, 3] if abs(T[1, 3]) > 0.1 else np.inf, LOW
    )
    assert side * views[0].pose[1, 3] > 0


def test_unreachable_views_are_left_out(mug, arc):
    views = rank_views(mug, arc, lambda pose: 1.0 if pose[1, 3] > 0.1 else np.inf, LOW)
    assert min(view.pose[1, 3] for view in views) > 0.1


def test_no_view_helps_a_settled_belief(mug):
    with pytest.raises(Se3FlowError) as caught:
        rank_views(mug, belief_of(mug, [shift(x=0.5)]), lambda pose: 1.0)
    assert caught.value.code == Code.NO_VIEW_HELPS
