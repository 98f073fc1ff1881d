"""From parsed arguments to the library's objects. torch is imported only when one needs it."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from se3flow_ros.sensing.files import read_mask
from se3flow_ros.sensing.frame import Frame

if TYPE_CHECKING:
    from se3flow_ros.flow.condition import Dinov2
    from se3flow_ros.sensing.sam2 import Sam2

Config = TypeVar("Config", bound=Any)


def configured(config: type[Config], args: Namespace) -> Config:
    """The config's defaults, with the options of the same names that were given."""
    given = {field.name: getattr(args, field.name, None) for field in fields(config)}
    return config(**{name: value for name, value in given.items() if value is not None})


def dinov2(args: Namespace) -> Dinov2:
    """As `--dinov2` and `--device` say."""
    from se3flow_ros.flow.condition import Dinov2
    from se3flow_ros.networks import DINOV2, choose_device

    return Dinov2(choose_device(args.device), args.dinov2 or DINOV2)


def sam2(args: Namespace) -> Sam2:
    """As `--sam2` and `--device` say."""
    from se3flow_ros.networks import SAM2, choose_device
    from se3flow_ros.sensing.sam2 import Sam2, Sam2Config

    return Sam2(choose_device(args.device), Sam2Config(model=args.sam2 or SAM2))


def given_mask(args: Namespace, frame: Frame, segmenter: Sam2) -> np.ndarray | None:
    """What `--mask`, `--box` or `--point` marks in the frame."""
    if args.mask:
        mask = read_mask(args.mask)
        frame.check_size("mask", mask.shape)
        return mask
    if args.box or args.point:
        from se3flow_ros.sensing.sam2 import Prompt

        return segmenter.mask(frame.colour, Prompt(tuple(args.box or args.point)))
    return None
