"""The mask and pose nodes on a scene with two copies of a box, of which one has a name."""

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ros_support import Probe
from se3flow_ros import msg, srv
from se3flow_ros.errors import Code
from se3flow_ros.frames.poses import invert, orbit, shift
from se3flow_ros.nodes import graph, images, messages
from se3flow_ros.sensing.messages import from_mask, seconds
from se3flow_ros.sensing.sam2 import Prompt
from support import T_MESH_NOCS, errors, iou, labelled_box, new_mug, photograph, standing, yawed

CAMERA = orbit(np.array([0, 0, 0.05]), 0.6, 0.4, 0.6)
PLACES = [shift(y=y) @ standing(labelled_box()) for y in (-0.1, 0.1)]


class Lab(Probe):
    def __init__(self, processes):
        super().__init__(processes)
        self.frame, self.ids = photograph([(labelled_box(), pose) for pose in PLACES], CAMERA)
        self.delay = 0
        kinds = {graph.CAMERA_INFO: CameraInfo, graph.DEPTH: Image, graph.COLOUR: Image}
        self._outputs = [self.create_publisher(kind, name, 2) for name, kind in kinds.items()]
        self.beliefs = self.listen(msg.Belief, "objects/box/belief")
        self.create_timer(0.1, self.publish)

    def publish(self):
        stamp = self.get_clock().now() - Duration(seconds=self.delay)
        header, frame = Header(stamp=stamp.to_msg(), frame_id="lens"), self.frame
        info, depth, colour = self._outputs
        info.publish(images.to_camera_info(header, frame))
        depth.publish(images.to_image(header, frame.depth, "32FC1"))
        colour.publish(images.to_image(header, frame.colour, "rgb8"))
        return header

    def copy(self, beliefs=None, other_than=None):
        """Which copy a name is on, as soon as it is on one."""

        def number(belief):
            if belief.state == msg.Belief.TRACKING:
                pose = CAMERA @ messages.from_pose(belief.modes[0].pose.pose)
                return next(n for n, place in enumerate(PLACES) if errors(pose, place)[1] < 0.01)

        beliefs = self.beliefs if beliefs is None else beliefs
        return number(self.next(beliefs, lambda one: number(one) not in (None, other_than)))


@pytest.fixture(scope="module")
def lab(config, weights, prepared):
    parameters = {"pose.objects": [f"box={prepared(labelled_box)}"]}
    with graph.running(graph.PERCEPTION, config, ["parameters.yaml"], parameters) as processes:
        lab = Lab(processes)
        yield lab
        lab.destroy_node()
    assert [process.returncode for process in processes.values()] == [0, 0]


def test_an_object_is_found_with_no_prompt_and_its_mask_is_published(lab):
    number = lab.copy()
    mask = lab.next(lab.listen(Image, "objects/box/mask"))
    assert iou(from_mask(mask), lab.ids == number) > 0.8


def test_a_prompt_moves_the_name_to_the_other_copy(lab):
    before = lab.copy()
    rows, columns = np.nonzero(lab.ids == 1 - before)
    box = [float(value) for value in (columns.min(), rows.min(), columns.max(), rows.max())]
    lab.wait(lambda: not lab.call(srv.Prompt, "prompt", coordinates=box).outcome.code, "the prompt")
    assert lab.copy(other_than=before) == 1 - before


def test_a_click_in_rviz_does_so_too(lab):
    before, clicks = lab.copy(), lab.create_publisher(PointStamped, "/clicked_point", 1)
    lab.wait(clicks.get_subscription_count, "the pose node")
    point = messages.to_point((invert(CAMERA) @ PLACES[1 - before])[:3, 3])
    clicks.publish(PointStamped(header=Header(frame_id="lens"), point=point))
    assert lab.copy(other_than=before) == 1 - before


def test_a_name_added_while_running_takes_the_free_copy(lab, prepared):
    before, folder = lab.copy(), str(prepared(labelled_box))
    assert lab.call(srv.AddObject, "add_object", name="twin", folder=folder).outcome.code == Code.OK
    assert lab.copy(lab.listen(msg.Belief, "objects/twin/belief")) == 1 - before
    assert lab.call(srv.RemoveObject, "remove_object", name="twin").outcome.code == Code.OK
    assert lab.copy() == before


def test_a_lost_object_has_no_pose_and_comes_back(lab):
    before, whole = lab.copy(), lab.frame
    poses = lab.listen(PoseWithCovarianceStamped, "objects/box/pose")
    lab.next(poses)
    lab.frame, _ = photograph([], CAMERA)
    lost = lab.next(lab.beliefs, lambda belief: belief.state == msg.Belief.LOST)
    lab.diagnosis(f"box: {lost.reason}")
    assert not lost.hypotheses and seconds(poses[-1].header) < seconds(lost.header)
    lab.frame = whole
    assert lab.copy() == before


def test_a_burst_of_frames_builds_no_queue(lab):
    lab.copy()
    whole = lab.frame
    shifted = [photograph([(labelled_box(), shift(x=0.01) @ p) for p in PLACES], CAMERA)[0], whole]
    lab.beliefs.clear()
    for index in range(300):
        lab.frame = shifted[index % 2]
        last = seconds(lab.publish())
    lab.wait(lambda: any(seconds(one.header) >= last for one in lab.beliefs), "the last")
    assert len(lab.beliefs) < lab.beliefs.maxlen


def test_work_goes_on_after_time_jumps_back(lab):
    now, lab.delay = seconds(lab.publish()), 100
    lab.next(lab.beliefs, lambda one: seconds(one.header) < now - 50 and one.hypotheses)


def test_detections_are_published_where_vision_msgs_is_installed(lab, prepared):
    types = pytest.importorskip(
        "vision_msgs.msg", reason="needs vision_msgs, which the wheels lack"
    )
    number, heard = lab.copy(), lab.listen(types.Detection3DArray, "detections")
    [found] = lab.next(heard, lambda array: array.detections).detections
    assert (found.id, found.results[0].hypothesis.class_id) == ("box", prepared(labelled_box).name)
    for pose in (found.results[0].pose.pose, found.bbox.center):
        assert errors(CAMERA @ messages.from_pose(pose), PLACES[number])[1] < 0.01
    assert np.allclose([found.bbox.size.x, found.bbox.size.z], [0.05, 0.14], atol=0.001)


def test_a_prompted_category_is_followed_beside_a_tracked_object(lab):
    mug, scene = standing(new_mug(), yawed(2.0) @ T_MESH_NOCS), (lab.frame, lab.ids)
    things = [(labelled_box(), shift(y=-0.06) @ PLACES[0]), (new_mug(), mug)]
    lab.frame, lab.ids = photograph(things, CAMERA)
    beliefs = lab.listen(msg.Belief, "objects/cup/belief")
    assert (
        lab.call(srv.AddObject, "add_object", name="cup", folder="mug_category").outcome.code
        == Code.OK
    )
    lab.diagnosis("Prompt it")
    box = Prompt.around(lab.ids == 1).coordinates
    lab.call(srv.Prompt, "prompt", object="cup", coordinates=list(map(float, box)))
    for _ in range(2):
        belief = messages.from_belief(lab.next(beliefs, lambda one: one.hypotheses))
        angle, distance = errors(CAMERA @ belief.pose, mug)
        assert angle < 10 and distance < 0.015
    assert belief.size == pytest.approx(new_mug().extents, rel=0.12)
    assert lab.next(lab.beliefs, lambda one: one.state == msg.Belief.TRACKING).object == "box"
    lab.call(srv.RemoveObject, "remove_object", name="cup")
    lab.frame, lab.ids = scene
