"""A recording as two folders of images, `rgb/` and `depth/`."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.camera_file import CameraFile
from se3flow_ros.sensing.files import read_images
from se3flow_ros.tracking.report import Shot

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".npy"}
CAMERA_FILES = ("scene_camera.json", "camera.json", "camera.yaml", "cam_K.txt")


class ImageFolder:
    """Frames in the order of the numbers in their names, `fps` a second."""

    def __init__(
        self,
        root: Path,
        camera: Path | None = None,
        depth_scale: float | None = None,
        fps: float = 30.0,
    ) -> None:
        colours, depths = _images(root / "rgb"), _images(root / "depth")
        names = [{path.stem for path in paths} for paths in (colours, depths)]
        if names[0] & names[1] and (odd := sorted(names[0] ^ names[1])):
            raise Se3FlowError(f"In {root}, only one of rgb/ and depth/ has the frame {odd[0]}.")
        if len(colours) != len(depths):
            raise Se3FlowError(f"{root} has {len(colours)} colour and {len(depths)} depth images.")
        camera = camera or next(filter(Path.exists, (root / name for name in CAMERA_FILES)), None)
        if camera is None:
            raise Se3FlowError(f"{root} has none of {', '.join(CAMERA_FILES)}. Give --camera.")
        self._files = list(zip(colours, depths, strict=True))
        self._camera, self._depth_scale, self._fps = CameraFile(camera), depth_scale, fps

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[Shot]:
        """Each frame is decoded while the one before is in use."""
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self.shot, 0)
            for index in range(1, len(self)):
                shot, coming = coming.result(), reader.submit(self.shot, index)
                yield shot
            yield coming.result()

    def shot(self, index: int) -> Shot:
        """With the camera's pose, where a BOP `scene_camera.json` gives it."""
        rgb, depth = self._files[index]
        intrinsics, stated_scale = self._camera.calibration(rgb.stem)
        frame = read_images(rgb, depth, intrinsics, self._depth_scale or stated_scale)
        return Shot(frame, index / self._fps, self._camera.pose(rgb.stem))


def _images(folder: Path) -> list[Path]:
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise Se3FlowError(
            f"{folder} holds no images. A source is a bag, or a folder with rgb/ and depth/."
        )

    def order(path: Path) -> list[str | float]:
        parts = re.split(r"(\d+(?:\.\d+)?)", path.stem)
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(paths, key=lambda path: (order(path), path.name))
