"""What every network here needs: a device, a precision, weights on disk, pretrained models."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.replay import constant

DINOV2 = "facebook/dinov2-small"
SAM2 = "facebook/sam2.1-hiera-tiny"
_MODEL_FILES = ["config.json", "model.safetensors"]
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def choose_device(name: str = "auto") -> torch.device:
    """The named torch device; `auto` is CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise Se3FlowError(f"The device '{name}' cannot be used ({error}). Try 'cpu'.") from error


def describe_device(device: torch.device) -> str:
    """For a log."""
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"{device} ({torch.get_num_threads()} threads)"


def low_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware multiplies it natively; elsewhere it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def keep_freed_memory() -> None:
    """For the whole process. glibc otherwise maps each large tensor anew, which slows rendering."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_TRIM_THRESHOLD, 1 << 30), (_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def to_arrays(network: torch.nn.Module) -> dict[str, np.ndarray]:
    """A network's weights in float16, which halves the file."""
    return {name: value.half().cpu().numpy() for name, value in network.state_dict().items()}


def from_arrays(network: torch.nn.Module, arrays: dict[str, np.ndarray]) -> None:
    """Load weights and freeze the network."""
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise ValueError("some weights are not finite")
    network.load_state_dict({name: torch.from_numpy(value) for name, value in arrays.items()})
    network.eval().requires_grad_(False)


def imagenet_normalised(images: torch.Tensor) -> torch.Tensor:
    """(..., 3, H, W) images in [0, 1], scaled as DINOv2 and SAM2 were trained."""
    mean, spread = constant(((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), images)[..., None, None]
    return (images - mean) / spread


def cached_folder(name: str) -> Path | None:
    """The folder of a model given by folder or hub name, if it is on this machine."""
    import huggingface_hub

    if Path(name).is_dir():
        return Path(name)
    files = [huggingface_hub.try_to_load_from_cache(name, file) for file in _MODEL_FILES]
    return Path(str(files[0])).parent if all(isinstance(file, str) for file in files) else None


def model_folder(name: str) -> Path:
    """As `cached_folder`; a first use downloads it."""
    import huggingface_hub

    with _naming_the_model(name):
        return cached_folder(name) or Path(
            huggingface_hub.snapshot_download(name, allow_patterns=_MODEL_FILES)
        )


def load_settings(config_class: Any, name: str) -> Any:
    """A `transformers` model's configuration."""
    return _load(config_class, name)


def load_pretrained(model_class: Any, name: str, device: torch.device, **options: Any) -> Any:
    """A frozen `transformers` model."""
    model = _load(model_class, name, use_safetensors=True, **options)
    return model.to(device).eval().requires_grad_(False)


def _load(kind: Any, name: str, **options: Any) -> Any:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    folder = model_folder(name)
    with _naming_the_model(name):
        return kind.from_pretrained(folder, **options)


@contextmanager
def _naming_the_model(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Se3FlowError(
            f"The model '{name}' is neither cached nor downloadable, nor a folder with its "
            f"config.json and model.safetensors. Connect once, or give such a folder. ({error})"
        ) from error
