import numpy as np
import pytest

from se3flow_ros.adapters.bop import Dataset
from se3flow_ros.detection.overview import Overview
from se3flow_ros.errors import NotFound
from se3flow_ros.frames.poses import invert, orbit, shift
from se3flow_ros.objects.mesh import read_mesh
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.pipeline.detect import Detector
from se3flow_ros.pipeline.perceive import Estimator
from support import blue_cylinder, bowl, errors, iou, labelled_box, painted, photograph, standing

CAMERA = orbit(np.array([0, 0, 0.05]), 0.6, 0.4, 0.6)


@pytest.fixture(scope="module")
def things():
    """A box that touches a cylinder, and a bowl."""
    meshes = labelled_box(), blue_cylinder(), painted(bowl(), (220, 220, 200))
    places = shift(), shift(0.02, 0.075), shift(0.03, -0.15)
    return [(mesh, place @ standing(mesh)) for mesh, place in zip(meshes, places, strict=True)]


def test_depth_alone_parts_things_that_touch(things):
    frame, ids = photograph(things, CAMERA)
    overview = Overview(frame, np.zeros(ids.shape, bool))
    clusters = [overview.window.enlarged(cluster) for cluster in overview.clusters]
    for number in range(3):
        assert max(iou(cluster, ids == number) for cluster in clusters) > 0.7


def test_an_object_is_found_among_others(things, prepared, dino, sam2):
    frame, ids = photograph(things, CAMERA)
    belief, mask = Detector(Estimator(prepared(labelled_box), dino)).estimate(frame, sam2)
    angle, distance = errors(belief.pose, invert(CAMERA) @ things[0][1])
    assert angle < 5 and distance < 0.01 and belief.confidence > 0.9
    assert iou(mask, ids == 0) > 0.85


@pytest.mark.parametrize("shown", [slice(1, None), slice(0)], ids=["others", "empty table"])
def test_an_absent_object_is_not_found(things, prepared, dino, sam2, shown):
    frame, _ = photograph(things[shown], CAMERA)
    with pytest.raises(NotFound):
        Detector(Estimator(prepared(labelled_box), dino)).estimate(frame, sam2)


def test_the_drill_is_found_in_a_real_frame_and_only_there(real_data, dino, sam2, tmp_path):
    dataset, drill = Dataset(real_data / "ycbv"), 15
    onboard(read_mesh(dataset.mesh(drill), "mm")).save(tmp_path)
    detector = Detector(Estimator(tmp_path, dino))
    truths = {
        image.scene: (image, {one.number: one.truth for one in image.instances})
        for image in dataset.images()
    }
    image, poses = next(entry for entry in truths.values() if drill in entry[1])
    angle, distance = errors(detector.estimate(image.frame(), sam2)[0].pose, poses[drill])
    assert angle < 10 and distance < 0.02
    with pytest.raises(NotFound):
        detector.estimate(
            next(i for i, poses in truths.values() if drill not in poses).frame(), sam2
        )
