"""SAM2 masks of one image, or of a live stream from one prompt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.networks import (
    SAM2,
    imagenet_normalised,
    load_pretrained,
    load_settings,
    low_precision,
)

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels; right and bottom are exclusive."""


@dataclass(frozen=True)
class Sam2Config:
    """How SAM2 runs."""

    model: str = SAM2
    """A hub name or a folder."""
    size: int = 512
    """Pixels along SAM2's input, which shows a window around the object; a multiple of 64."""
    memory: int = 3
    """Recent frames that the tracker attends to, beside the prompted one."""


@dataclass(frozen=True)
class Prompt:
    """Pixels: a point (x, y) on the object, or a box (left, top, right, bottom) around it."""

    coordinates: tuple[float, ...]

    @staticmethod
    def around(mask: np.ndarray) -> "Prompt":
        """The box of a mask."""
        if not mask.any():
            raise Se3FlowError("The mask is empty.")
        return Prompt(tuple(_bounds(mask).tolist()))

    def corners(self, height: int, width: int) -> np.ndarray:
        """(1 or 2, 2) points within an image of this size."""
        if len(self.coordinates) not in (2, 4):
            raise Se3FlowError("A prompt is a point (x, y) or a box (left, top, right, bottom).")
        corners = np.reshape(self.coordinates, (-1, 2)).astype(float)
        if not ((corners[-1] >= 0) & (corners[0] < (width, height))).all():
            raise Se3FlowError(
                f"The prompt {self.coordinates} is outside the {width}x{height} image."
            )
        if len(corners) == 2 and not (corners[1] > corners[0]).all():
            raise Se3FlowError(
                f"The box {self.coordinates} is empty. Give left, top, right and bottom, in order."
            )
        return corners.clip(0, (width, height))


class Segmenter(Protocol):
    """SAM2, in this process or in another."""

    def mask(self, colour: np.ndarray, prompt: Prompt) -> np.ndarray:
        """(H, W) bool: the object that `prompt` means in the RGB image `colour`."""
        ...

    def readings(self, colour: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(3 N, H, W) bool: three things, small and large, that each of `points` may be on."""
        ...


class Sam2:
    """The network. It is a `Segmenter`, and any number of trackers share it."""

    def __init__(self, device: torch.device, config: Sam2Config = Sam2Config()) -> None:
        if config.size < 256 or config.size % 64 or config.memory < 1:
            raise Se3FlowError("SAM2's size must be a multiple of 64 from 256, its memory from 1.")
        self.config, self.device = config, device

    @cached_property
    def model(self) -> Any:
        """Loaded on first use, which many runs never make."""
        from transformers import Sam2VideoConfig, Sam2VideoModel

        name, size = self.config.model, self.config.size
        settings = load_settings(Sam2VideoConfig, name)
        settings.image_size = settings.prompt_encoder_config.image_size = size
        settings.vision_config.backbone_feature_sizes = [[size // n] * 2 for n in (4, 8, 16)]
        settings.memory_attention_rope_feat_sizes = [size // 16] * 2
        model = load_pretrained(Sam2VideoModel, name, self.device, config=settings)
        model.mask_decoder.register_forward_hook(_favour_the_whole)
        return model

    def mask(self, colour: np.ndarray, prompt: Prompt) -> np.ndarray:
        """See `Segmenter`."""
        return MaskTracker(self, prompt).update(colour)

    @torch.no_grad()
    def readings(self, colour: np.ndarray, points: np.ndarray) -> np.ndarray:
        """See `Segmenter`. The image is encoded once."""
        model, shape, masks = self.model, colour.shape[:2], []
        scaled = torch.tensor((points + 0.5) / shape[::-1] * self.config.size, device=self.device)
        with low_precision(self.device):
            *fine, coarse = model.get_image_embeddings(self.pixels(colour))
            for batch in scaled.float().split(8):
                places = batch[None, :, None]
                sparse, dense = model.get_prompt_embeddings(
                    places, torch.ones_like(places[..., 0], dtype=torch.int32)
                )
                logits = model.mask_decoder(
                    image_embeddings=coarse,
                    image_positional_embeddings=model.get_image_wide_positional_embeddings(),
                    sparse_prompt_embeddings=sparse,
                    dense_prompt_embeddings=dense,
                    multimask_output=True,
                    high_resolution_features=fine,
                )[0][0]
                masks.append(F.interpolate(logits.float(), shape, mode="bilinear") > 0)
        return torch.cat(masks).flatten(0, 1).cpu().numpy()

    def pixels(self, colour: np.ndarray) -> torch.Tensor:
        """The network's input for an RGB image."""
        image = torch.tensor(colour.copy(), device=self.device).permute(2, 0, 1)[None] / 255
        size = (self.config.size,) * 2
        return imagenet_normalised(F.interpolate(image, size, mode="bilinear", antialias=True))


def _favour_the_whole(decoder: Any, inputs: Any, output: Any) -> Any:
    """Among like readings SAM2 trusts the one without a handle that has just come into view."""
    masks, scores, *rest = output
    areas = (masks > 0).sum((-1, -2)).clamp(min=1)
    growth = areas / areas.gather(-1, scores.argmax(-1, keepdim=True)) - 1
    return masks, scores + 1.5 * growth.clamp(min=0) * (growth < 0.3), *rest


class MaskTracker:
    """Follows one object, in constant memory.

    SAM2 sees a window around the last mask, which gives a small input the detail of a large
    one. When the object is not there, or the window no longer suits it, the frame is run again.
    """

    def __init__(self, sam2: Sam2, prompt: Prompt) -> None:
        self._sam2, self._prompt = sam2, prompt
        self._session: Any = None
        self._index = 0
        self._window: Box | None = None

    def update(self, colour: np.ndarray) -> np.ndarray:
        """The (H, W) bool mask in the next frame; the prompt refers to the first."""
        height, width = colour.shape[:2]
        whole = (0, 0, width, height)
        corners = self._prompt.corners(height, width) if self._index == 0 else None
        window = self._window if self._window and _within(self._window, whole) else whole
        if corners is not None and len(corners) == 1:
            corners = self._box_for_click(colour, corners)
        if corners is not None and len(corners) == 2:
            window = _around(corners.flatten(), whole, 2.0)
        mask = self._run(colour, window, corners)
        if not mask.any() and window != whole:
            mask = self._run(colour, window := whole, corners)
        self._window = None
        if mask.any():
            box = _bounds(mask)
            self._window = _around(box, whole, 2.0)
            if not (
                _within(_around(box, whole, 1.1), window)
                and _within(window, _around(box, whole, 4.0))
            ):
                mask = self._run(colour, self._window, corners)
        self._forget()
        self._index += 1
        return mask

    def _box_for_click(self, colour: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Around the largest of SAM2's three readings; it would often choose a label."""
        masks = self._sam2.readings(colour, point)
        # The largest may be the table, which fills the image from side to side.
        sizes = masks.sum((1, 2)) * np.where(masks.any(1).mean(1) < 0.7, 1, -1)
        regions = ndimage.label(masks[sizes.argmax()])[0]
        label = regions[int(point[0, 1]), int(point[0, 0])]
        return _bounds(regions == label).reshape(2, 2) if label else point

    def _run(self, colour: np.ndarray, window: Box, corners: np.ndarray | None) -> np.ndarray:
        from transformers import Sam2VideoInferenceSession

        device, size = self._sam2.device, self._sam2.config.size
        left, top, right, bottom = window
        pixels = self._sam2.pixels(colour[top:bottom, left:right])
        if corners is not None:
            self._session = Sam2VideoInferenceSession(
                inference_device=device,
                inference_state_device=device,
                video_storage_device=device,
                dtype=torch.float32,
            )
            scaled = (corners - (left, top)) / (right - left, bottom - top) * size
            labels = [1] if len(corners) == 1 else [2, 3]  # SAM2's codes: a point; a box's corners.
            inputs = {
                "point_coords": torch.tensor(scaled, dtype=torch.float32)[None, None],
                "point_labels": torch.tensor(labels, dtype=torch.int32)[None, None],
            }
            self._session.add_point_inputs(self._session.obj_id_to_idx(0), 0, inputs)
            self._session.obj_with_new_inputs = [0]
        self._session.cache.clear_all()
        with low_precision(device):
            output = self._sam2.model(self._session, self._index, pixels)
        logits = F.interpolate(
            output.pred_masks.float(), (bottom - top, right - left), mode="bilinear"
        )
        mask = np.zeros(colour.shape[:2], bool)
        mask[top:bottom, left:right] = (logits[0, 0] > 0).cpu().numpy()
        return mask

    def _forget(self) -> None:
        self._session.processed_frames.clear()
        self._session.frames_tracked_per_obj[0].clear()
        tracked = self._session.output_dict_per_obj[0]["non_cond_frame_outputs"]
        tracked.pop(self._index - self._sam2.config.memory, None)


def _bounds(mask: np.ndarray) -> np.ndarray:
    columns, rows = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


def _around(box: np.ndarray, limits: Box, factor: float) -> Box:
    """A square `factor` times the size of `box`, cut to `limits`."""
    centre, half = (box[:2] + box[2:]) / 2, factor * max(*(box[2:] - box[:2]), 64) / 2
    left, top = np.maximum(centre - half, 0).astype(int).tolist()
    right, bottom = np.minimum(centre + half, limits[2:]).astype(int).tolist()
    return left, top, right, bottom


def _within(inner: Box, outer: Box) -> bool:
    return all(inner[i] >= outer[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))
