"""`se3flow`: the arguments. Each command's module is imported only when it runs."""

import argparse
import importlib
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

from se3flow_ros.errors import Se3FlowError


def positive(text: str) -> float:
    """A finite number above zero."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above zero")
    return float(text)


def seed(text: str) -> int:
    """A whole number that every random generator takes."""
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and {2**32 - 1}")
    return int(text)


def output(*suffixes: str) -> Callable[[str], Path]:
    """A file that can be written, checked before the work that leads to it."""

    def check(text: str) -> Path:
        path = Path(text)
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise argparse.ArgumentTypeError(f"{text} must end in {' or '.join(suffixes)}")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
        return path

    return check


picture = output(".png", ".jpg", ".jpeg", ".pdf", ".svg")


def make_parser() -> argparse.ArgumentParser:
    """Options without a default take that of their config dataclass."""
    parser = argparse.ArgumentParser(
        prog="se3flow", description="Pose distributions, next best views and grasps."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, networks: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        sub.add_argument("--json", action="store_true", help="print only JSON on stdout")
        if networks:
            sub.add_argument("--seed", type=seed, default=0)
            sub.add_argument("--device", default="auto", help="a torch device (CUDA if present)")
            sub.add_argument("--dinov2", metavar="MODEL", help="hub name or folder")
        return sub

    demo = command("demo", "look, then grasp, in simulation")
    demo.add_argument("--object", metavar="OBJECT", help="a prepared object in place of the mug")
    demo.add_argument("--picture", type=picture, metavar="FILE", help="save the steps")
    demo.add_argument("--sam2", metavar="MODEL", help="hub name or folder")

    onboard = command("onboard", "prepare an object from its mesh", networks=False)
    onboard.add_argument("mesh", type=Path, help="OBJ, PLY, STL, GLB or DAE")
    onboard.add_argument("--units", required=True, choices=("m", "cm", "mm"))
    onboard.add_argument("--out", required=True, type=Path, metavar="OBJECT", help="a folder")

    onboard.add_argument(
        "--symmetry",
        nargs="+",
        metavar="TURN",
        help="in place of the one found: none, ball, or such as z:inf x:2",
    )

    train = command("train", "train each object's pose flow and neural SDF")
    train.add_argument("objects", nargs="+", metavar="OBJECT")
    train.add_argument("--minutes", type=positive, help="for each object")
    train.add_argument("--preset", choices=("small", "paper"))
    train.add_argument(
        "--bop", type=Path, metavar="SPLIT", help="also learn from images, such as ycbv/train_pbr"
    )
    train.add_argument("--category", action="store_true", help="one flow for objects like these")
    train.add_argument("--out", type=Path, metavar="CATEGORY", help="the category's folder")
    axes = [sign + axis for sign in ("", "-") for axis in "xyz"]
    train.add_argument("--up", choices=axes, help="the members' upward axis (y)")
    train.add_argument("--front", choices=axes, help="their front, such as a mug's handle (x)")
    train.add_argument(
        "--nocs", type=Path, metavar="SPLIT", help="also learn from images, such as real_train"
    )
    train.add_argument("--only-sdf", action="store_true", help="train just the neural SDF")
    for name, purpose in (("colour", "use colour"), ("attention-mask", "mask the background")):
        train.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=purpose)

    estimate = command("estimate", "find every pose that an object may have in one frame")
    estimate.add_argument(
        "object", metavar="OBJECT", help="an object or category, such as demo_mug or mug_category"
    )
    estimate.add_argument("--rgb", required=True, type=Path, metavar="FILE")
    estimate.add_argument(
        "--depth", required=True, type=Path, metavar="FILE", help="PNG, TIFF or NPY"
    )
    estimate.add_argument(
        "--camera",
        required=True,
        type=Path,
        metavar="FILE",
        help="BOP JSON, ROS YAML or a 3x3 matrix",
    )
    estimate.add_argument("--picture", type=picture, metavar="FILE", help="save the hypotheses")

    track = command("track", "follow objects through a recording")
    track.add_argument("objects", nargs="+", metavar="OBJECT", help="once for each copy")
    track.add_argument(
        "source", type=Path, metavar="SOURCE", help="a bag, or a folder with rgb/ and depth/"
    )
    track.add_argument("--camera", type=Path, metavar="FILE", help="if SOURCE holds none")
    track.add_argument("--out", required=True, type=output(".csv"), metavar="FILE", help="BOP rows")
    track.add_argument(
        "--video", type=output(".mp4", ".mkv", ".mov"), metavar="FILE", help="save an overlay"
    )
    track.add_argument("--fps", type=positive, default=30.0, help="of the recording (30)")
    track.add_argument("--fixed-frame", metavar="FRAME", help="of a bag's /tf, which stands still")

    for sub in (estimate, track):
        sub.add_argument("--depth-scale", type=positive, metavar="S", help="metres per depth unit")
        where = sub.add_mutually_exclusive_group()
        where.add_argument("--mask", type=Path, metavar="FILE", help="without, it is searched for")
        where.add_argument("--box", type=float, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"))
        where.add_argument("--point", type=float, nargs=2, metavar=("X", "Y"))
        sub.add_argument("--sam2", metavar="MODEL", help="hub name or folder")

    evaluate = command("evaluate", "estimate every instance of a BOP or NOCS data set, and report")
    experiment = command("experiment", "run one of the paper's comparisons on a data set")
    experiment.add_argument("name", choices=("selection", "steps", "colour", "mask", "samplers"))
    for sub in (evaluate, experiment):
        sub.add_argument("dataset", type=Path, metavar="DATASET")
        sub.add_argument(
            "--out", required=True, type=Path, metavar="DIR", help="a run in it is resumed"
        )
        sub.add_argument(
            "--objects", type=Path, metavar="DIR", help="prepared objects; missing ones are added"
        )
        sub.add_argument("--only", type=int, nargs="+", metavar="N", help="just these objects")
        sub.add_argument("--split", help="the folder of scenes, if not `test`")
        sub.add_argument(
            "--detections", type=Path, metavar="FILE", help="BOP's JSON, in place of true masks"
        )
    experiment.add_argument("--minutes", type=positive, help="for each flow that is missing")
    experiment.add_argument("--preset", choices=("small", "paper"), help="of those flows")

    calibrate = command("calibrate", "find where the camera sits on the hand", networks=False)
    task = calibrate.add_mutually_exclusive_group()
    task.add_argument(
        "--print", type=output(".pdf", ".png"), metavar="FILE", help="only save the board"
    )
    task.add_argument("--guided", action="store_true", help="you guide the arm to the views")
    calibrate.add_argument(
        "--out", type=output(".yaml", ".yml"), default="hand_eye.yaml", metavar="FILE"
    )
    own = calibrate.add_argument_group("a ChArUco board of your own")
    own.add_argument("--squares", type=int, nargs=2, metavar=("ACROSS", "DOWN"))
    own.add_argument("--square", type=positive, metavar="METRES", help="roughly")
    own.add_argument("--marker-share", type=positive, metavar="S", help="of a square's side")
    own.add_argument("--dictionary", help="such as DICT_5X5_100")

    doctor = command("doctor", "check the set-up and say how to mend it", networks=False)
    doctor.add_argument("--robot", metavar="ADDRESS", help="connect to it; nothing moves")
    doctor.add_argument("--zed", action="store_true", help="require the ZED SDK and a camera")

    for sub in (track, calibrate, doctor):
        for kind in ("color", "info") if sub is calibrate else ("color", "depth", "info"):
            sub.add_argument(f"--{kind}-topic", metavar="TOPIC", help="if it is not found")
    for sub in (estimate, track, evaluate):
        sub.add_argument("--sampler", choices=("auto", "flow", "search"))
    for sub in (estimate, evaluate):
        sub.add_argument("--selection", choices=("belief", "none", "cluster", "chamfer", "sdf"))
        sub.add_argument("--hypotheses", type=int, metavar="N")
        sub.add_argument("--steps", type=int, metavar="N", help="of the flow")
    return parser


def main(argv: list[str] | None = None) -> int:
    """Exits 2 on a user's error, and 1 when the demo lifts nothing or the doctor finds a fault."""
    args = make_parser().parse_args(argv)

    def say(text: str) -> None:
        print(text, file=sys.stderr if args.json else sys.stdout, flush=True)

    try:
        result = importlib.import_module(f"se3flow_ros.cli.{args.command}").run(args, say)
    except (Se3FlowError, OSError) as error:
        print(f"se3flow {args.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    if result is None:
        return 0
    if args.json:
        print(json.dumps(result))
    return int(False in (result.get("lifted"), result.get("healthy")))
