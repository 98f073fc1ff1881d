"""A video of tracked objects: each one's outline, axes, state and confidence."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from se3flow_ros.frames.poses import transform
from se3flow_ros.objects.prepared import PreparedObject
from se3flow_ros.sensing.frame import Frame
from se3flow_ros.tracking.report import Report, State

COLOURS = {
    State.SEARCHING: "#bbbbbb",
    State.TRACKING: "#3cff5a",
    State.OCCLUDED: "#ffb020",
    State.LOST: "#ff5050",
}
AXIS_COLOURS = ("#ff3020", "#20d020", "#3070ff")


class Overlay:
    """Writes H.264 at the size of the first frame."""

    def __init__(self, path: Path, fps: float, models: Mapping[str, PreparedObject]) -> None:
        self._file, self._models = av.open(str(path), "w"), models
        self._stream = self._file.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        self._started = False

    def add(self, frame: Frame, reports: Mapping[str, Report]) -> None:
        """One more frame."""
        image = Image.fromarray(frame.colour)
        for name, report in reports.items():
            if report.belief:
                _outline(
                    image,
                    frame,
                    self._models[name].sized(report.belief.size),
                    report.belief.pose,
                    COLOURS[report.state],
                )
        size = max(14, image.height // 30)
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
        for line, (name, report) in enumerate(reports.items()):
            text = f"{name}: {report.state.name.lower()}"
            text += f" {report.belief.confidence:.2f}" if report.belief else ""
            place = (size / 2, size * (0.5 + 1.3 * line))
            pen.text(place, text, COLOURS[report.state], font, stroke_width=2, stroke_fill="black")
        if not self._started:
            codec = self._stream.codec_context
            codec.width, codec.height = (side // 2 * 2 for side in image.size)
            codec.pix_fmt, codec.options = "yuv420p", {"preset": "veryfast"}
            self._started = True
        self._file.mux(self._stream.encode(av.VideoFrame.from_image(image)))

    def close(self) -> None:
        """Write what the encoder still holds."""
        if self._started:
            self._file.mux(self._stream.encode())
        self._file.close()


def _outline(
    image: Image.Image, frame: Frame, model: PreparedObject, pose: np.ndarray, colour: str
) -> None:
    tips = np.vstack([np.zeros(3), 0.45 * model.diameter * np.eye(3)])
    points = transform(pose, np.vstack([model.vertices.cpu().numpy(), tips]) + model.centre)
    if points[:, 2].min() < 0.01:
        return
    pixels = frame.intrinsics.distort((points @ frame.intrinsics.K.T)[:, :2] / points[:, 2:])
    filled = Image.new("L", image.size)
    pen = ImageDraw.Draw(filled)
    for corners in pixels[model.faces.cpu().numpy()].reshape(-1, 6).tolist():
        pen.polygon(corners, 255)
    edge = filled.filter(ImageFilter.BoxBlur(1)).point(lambda value: 255 * (value > 0))
    image.paste(colour, mask=ImageChops.subtract(edge, filled))
    pen = ImageDraw.Draw(image)
    for tip, shade in zip(pixels[-3:], AXIS_COLOURS, strict=True):
        pen.line([*pixels[-4], *tip], shade, 2)
