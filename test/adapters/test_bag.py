import io

import numpy as np
import PIL.Image
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from se3flow_ros.adapters.bag import Bag, BagNames
from se3flow_ros.errors import Se3FlowError

STORE = get_typestore(Stores.ROS2_JAZZY)
COLOUR = np.full((24, 32, 3), (200, 100, 30), np.uint8)


def make(kind, *values, **fields):
    return STORE.types[kind.replace("/", "/msg/")](*values, **fields)


def header(stamp, frame="lens"):
    return make(
        "std_msgs/Header",
        make("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9)),
        frame,
    )


def image(stamp, values, encoding, frame="lens"):
    data = np.frombuffer(values.tobytes(), np.uint8)
    return make(
        "sensor_msgs/Image", header(stamp, frame), 24, 32, encoding, 0, len(data) // 24, data
    )


def compressed(stamp, values, form, prefix=b""):
    PIL.Image.fromarray(values).save(file := io.BytesIO(), "png")
    data = np.frombuffer(prefix + file.getvalue(), np.uint8)
    return make("sensor_msgs/CompressedImage", header(stamp), form, data)


def info(focal=30.0, frame="lens"):
    K, region = (
        np.array([focal, 0, 16, 0, focal, 12, 0, 0, 1]),
        make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )
    values = 24, 32, "plumb_bob", np.zeros(5), K, np.eye(3).ravel(), np.zeros(12), 0, 0, region
    return make("sensor_msgs/CameraInfo", header(10, frame), *values)


def link(stamp, parent, child, x):
    move = (
        make("geometry_msgs/Vector3", x, 0.0, 0.0),
        make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
    )
    stamped = make(
        "geometry_msgs/TransformStamped",
        header(stamp, parent),
        child,
        make("geometry_msgs/Transform", *move),
    )
    return make("tf2_msgs/TFMessage", [stamped])


def depth(stamp, millimetres=500, frame="lens"):
    return image(stamp, np.full((24, 32), millimetres, np.uint16), "16UC1", frame)


def frames(count=3):
    """At 60 Hz, where a neighbour's stamp is within the tolerance too. Depth comes late."""
    stamps = 10 + np.arange(count) / 60
    colours = [("/cam/color/image", image(stamp, COLOUR[..., ::-1], "bgr8")) for stamp in stamps]
    depths = [("/cam/depth", depth(stamp + 0.002, 500 + n)) for n, stamp in enumerate(stamps)]
    return [("/cam/color/camera_info", info()), *colours, *depths]


@pytest.fixture
def write(tmp_path):
    def write(messages, plugin=StoragePlugin.MCAP):
        with Writer(tmp_path / "bag", version=9, storage_plugin=plugin) as writer:
            kinds = {topic: message.__msgtype__ for topic, message in messages}
            ways = {t: writer.add_connection(t, kind, typestore=STORE) for t, kind in kinds.items()}
            for time, (topic, message) in enumerate(messages):
                writer.write(ways[topic], time, STORE.serialize_cdr(message, kinds[topic]))
        return tmp_path / "bag"

    return write


@pytest.mark.parametrize("plugin", StoragePlugin)
@pytest.mark.parametrize("bare", [False, True])
def test_each_colour_image_gets_its_own_depth(write, plugin, bare):
    path = write(frames(), plugin)
    shots = list(Bag(next(path.glob("bag*")) if bare else path))
    assert [shot.frame.depth[0, 0] for shot in shots] == pytest.approx([0.5, 0.501, 0.502])
    assert np.array_equal(shots[0].frame.colour, COLOUR) and shots[0].T_world_camera is None


def test_masks_and_unregistered_depth_are_passed_over(write):
    others = [
        ("/mask", image(10, COLOUR[..., 0], "mono8")),
        ("/cam/color/image/compressed", compressed(10, COLOUR * 0, "rgb8; png compressed bgr8")),
        ("/cam/raw/depth", depth(10, 900, "infrared")),
        ("/cam/raw/camera_info", info(50.0, "infrared")),
    ]
    [shot] = Bag(write(frames(1) + others))
    assert (shot.frame.depth[0, 0], shot.frame.intrinsics.K[0, 0]) == (0.5, 30)
    assert shot.frame.colour.any()


def test_two_colour_topics_need_a_choice(write):
    path = write([*frames(1), ("/right/image", image(10, COLOUR, "rgb8", "right"))])
    with pytest.raises(Se3FlowError, match="--color-topic: /cam/color/image, /right/image"):
        Bag(path)
    with pytest.raises(Se3FlowError, match="None is in the colour image's frame"):
        Bag(path, BagNames(color_topic="/right/image"))
    assert len(list(Bag(path, BagNames(color_topic="cam/color/image")))) == 1


@pytest.mark.parametrize(("encoding", "value"), [("16UC1", 500), ("32FC1", 19191)])
def test_compressed_images_are_read(write, encoding, value):
    quantisation = np.array([0, 10100, -1009], "<f4").tobytes()
    values, form = np.full((24, 32), value, np.uint16), f"{encoding}; compressedDepth png"
    images = compressed(10, COLOUR, "png"), compressed(10, values, form, quantisation)
    [shot] = Bag(write([("/info", info()), ("/colour", images[0]), ("/depth", images[1])]))
    assert np.array_equal(shot.frame.colour, COLOUR) and shot.frame.depth[0, 0] == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("carried", [False, True])
def test_the_cameras_pose_comes_from_tf_if_that_says_how_it_is_carried(write, carried):
    arm = [("/tf", link(stamp, "panda_link0", "hand", stamp - 10)) for stamp in (9.0, 10.02)]
    shots = list(
        Bag(write([*frames(), ("/tf_static", link(0, "hand", "lens", 0.1)), *arm * carried]))
    )
    places = [None if shot.T_world_camera is None else shot.T_world_camera[0, 3] for shot in shots]
    assert places == pytest.approx([0.1, 0.1 + 1 / 60, None] if carried else [None] * 3)
    assert shots[0].at_rest != carried


def test_stamps_that_never_agree_are_explained(write):
    with pytest.raises(Se3FlowError, match="within 20 ms"):
        list(Bag(write([*frames(1)[:2], ("/depth", depth(11))])))


@pytest.mark.parametrize("plugin", StoragePlugin)
def test_a_bag_that_is_cut_short_is_explained(write, plugin):
    file = next(write(frames(), plugin).glob("bag*"))
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(Se3FlowError, match="cannot be read"):
        list(Bag(file.parent))
