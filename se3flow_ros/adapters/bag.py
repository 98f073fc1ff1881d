"""A recording as a rosbag2, in MCAP or sqlite3. Needs no ROS."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_typestore

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.history import TransformHistory
from se3flow_ros.sensing.camera_file import CameraFile
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.sensing.messages import (
    STAMP_TOLERANCE,
    from_colour,
    from_depth,
    from_info,
    from_transform,
    seconds,
)
from se3flow_ros.tracking.report import Shot

BASES = ("panda_link0", "fr3_link0")
WAITING = 64
"""Images of one kind that are kept while the other's are late."""
_KINDS = {
    "color": ("rgb8", "bgr8", "rgba8", "bgra8", "jpeg", "jpg", "png"),
    "depth": ("16UC1", "32FC1", "64FC1", "mono16"),
    "grey": ("mono8", "8UC1"),
}
_TYPES = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo")}


@dataclass(frozen=True)
class BagNames:
    """Each is found in the bag, unless it is given."""

    color_topic: str = ""
    depth_topic: str = ""
    info_topic: str = ""
    fixed_frame: str = ""


def is_bag(path: Path) -> bool:
    """Whether it is a bag's folder, or one of its files."""
    return path.suffix in (".mcap", ".db3") or any(
        any(path.glob(name)) for name in ("metadata.yaml", "*.mcap", "*.db3")
    )


class Bag:
    """Its colour images, each with the depth of the same stamp and the camera's pose from `/tf`."""

    def __init__(
        self,
        path: Path,
        names: BagNames = BagNames(),
        camera: Path | None = None,
        depth_scale: float | None = None,
    ) -> None:
        if not path.exists():
            raise Se3FlowError(f"The bag {path} does not exist.")
        self._path, self._depth_scale = path, depth_scale
        self._counts: dict[str, int] = defaultdict(int)
        firsts = self._firsts()
        kinds: dict[str, dict[str, Any]] = defaultdict(dict)
        for topic, message in firsts.items():
            kinds[_kind(message)][topic] = message
        either = kinds["color"] | kinds["grey"]
        self._colour = _choose("color", names.color_topic, either, list(kinds["color"] or either))
        self._lens = _frame(firsts[self._colour].header)

        def registered(kind: str) -> list[str]:
            return [t for t, one in kinds[kind].items() if _frame(one.header) == self._lens]

        self._depth = _choose("depth", names.depth_topic, kinds["depth"], registered("depth"))
        if camera:
            self._intrinsics = CameraFile(camera).calibration("")[0]
        else:
            infos = registered("info")
            beside = [t for t in infos if self._colour.startswith(t.rpartition("/")[0] + "/")]
            topic = _choose("info", names.info_topic, kinds["info"], beside or infos)
            self._intrinsics = from_info(firsts[topic], self._colour)
        self._history = TransformHistory(math.inf)
        self.fixed_frame = self._read_transforms(names.fixed_frame.lstrip("/"))
        """In which the camera's poses are; empty if the bag does not say how it moves."""

    def __len__(self) -> int:
        """Its colour images. Those that have no depth are left out."""
        return self._counts[self._colour]

    def __iter__(self) -> Iterator[Shot]:
        frame = None
        for colour, depth in self._pairs():
            stamp, scale = seconds(colour.header), self._depth_scale
            frame = Frame(from_colour(colour), from_depth(depth, scale), self._intrinsics)
            yield Shot(frame, stamp, *self._placed(stamp))
        if frame is None:
            raise Se3FlowError(
                f"No images on {self._colour} and {self._depth} have stamps within "
                f"{STAMP_TOLERANCE * 1000:.0f} ms of each other."
            )

    def _placed(self, stamp: float) -> tuple[np.ndarray | None, bool]:
        if self.fixed_frame:
            try:
                return self._history.camera(self.fixed_frame, self._lens, stamp)
            except Se3FlowError:
                # A recorder's first and last images often lie outside its transforms.
                return None, False
        return None, True

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        colours, depths = deque[Any](maxlen=WAITING), deque[Any](maxlen=WAITING)

        def take() -> Iterator[tuple[Any, Any]]:
            stamp = seconds((colour := colours.popleft()).header)
            depth = min(depths, key=lambda one: abs(seconds(one.header) - stamp))
            if abs(seconds(depth.header) - stamp) <= STAMP_TOLERANCE:
                yield colour, depth

        for topic, message in self._messages({self._colour, self._depth}):
            (colours if topic == self._colour else depths).append(message)
            # Once a later depth has come, no nearer one will.
            while colours and depths and seconds(depths[-1].header) >= seconds(colours[0].header):
                yield from take()
        while colours and depths:
            yield from take()

    def _firsts(self) -> dict[str, Any]:
        with closing(self._open()) as reader:
            for connection in reader.connections:
                self._counts[connection.topic] += connection.msgcount
            topics = {one.topic for one in reader.connections if one.msgtype in _TYPES}
        return {
            topic: next(self._messages({topic}))[1]
            for topic in sorted(topics)
            if self._counts[topic]
        }

    def _read_transforms(self, asked: str) -> str:
        links: dict[str, list[tuple[Any, bool]]] = defaultdict(list)
        for topic, message in self._messages({"/tf", "/tf_static"}):
            for link in message.transforms:
                links[link.child_frame_id.lstrip("/")].append((link, topic == "/tf_static"))

        def upwards(frame: str) -> list[str]:
            chain = [frame]
            while links[chain[-1]] and (up := _frame(links[chain[-1]][-1][0].header)) not in chain:
                chain.append(up)
            return chain

        chain = upwards(self._lens)
        fixed = asked or next((base for base in BASES if base in chain), chain[-1])
        for child in {*chain, *upwards(fixed)}:
            for link, static in links[child]:
                stamp = None if static else seconds(link.header)
                self._history.add(_frame(link.header), child, from_transform(link.transform), stamp)
        if not self._history.joins(fixed, self._lens):
            raise Se3FlowError(f"No transform in the bag joins '{self._lens}' to '{fixed}'.")
        # A driver's own static frames say nothing of how the camera was carried.
        moves = any(not static for child in chain for _, static in links[child])
        return fixed if asked or moves else ""

    def _messages(self, topics: set[str]) -> Iterator[tuple[str, Any]]:
        with closing(self._open()) as reader:
            wanted = [one for one in reader.connections if one.topic in topics]
            try:
                for connection, _, raw in reader.messages(wanted) if wanted else ():
                    yield connection.topic, reader.deserialize(raw, connection.msgtype)
            except (AnyReaderError, ReaderError) as error:
                raise Se3FlowError(f"The bag {self._path} is damaged: {error}") from error

    def _open(self) -> AnyReader:
        try:
            reader = AnyReader([self._path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            reader.open()
        except (AnyReaderError, ReaderError, FileNotFoundError) as error:
            raise Se3FlowError(
                f"The bag {self._path} cannot be read: {error} If its recorder was killed, give "
                "its .mcap or .db3 file, or run `ros2 bag reindex`."
            ) from error
        return reader


def _frame(header: Any) -> str:
    return str(header.frame_id.lstrip("/"))


def _kind(message: Any) -> str:
    if hasattr(message, "k"):
        return "info"
    encoding = getattr(message, "encoding", None) or message.format.partition(";")[0]
    return next((kind for kind, encodings in _KINDS.items() if encoding in encodings), "other")


def _choose(kind: str, asked: str, topics: dict[str, Any], likely: list[str]) -> str:
    """The topic that was asked for, or the only one that is likely. Raw beats compressed."""
    likely = [topic for topic in likely if topic.rpartition("/")[0] not in likely]
    if (
        topic := "/" + asked.lstrip("/") if asked else likely[0] if len(likely) == 1 else ""
    ) in topics:
        return topic
    if not topics:
        advice = "Give --camera." if kind == "info" else "Record colour and registered depth."
        raise Se3FlowError(f"The bag has no {kind} topic. {advice}")
    lack = (
        "" if asked or likely else "None is in the colour image's frame, as registered ones are. "
    )
    raise Se3FlowError(
        f"{lack}Choose among the bag's topics with --{kind}-topic: {', '.join(topics)}."
    )
