"""Times every feature through the library, the command line and ROS, beside its peers.

python benchmarks/speed.py [SECTION ...] [--device D] [--check] [--data DATA]
                           [--scenes SCENES --sequences SEQUENCES --objects DIR]

Run it on a quiet machine, after `source install/local_setup.bash`. A section whose libraries are
missing is skipped; `estimate`, `flow`, `track`, `plan` and `train` need only torch and Numba.
`--check` first runs the tests that compare the device with the CPU.
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

SECTIONS = (
    "start",
    "onboard",
    "estimate",
    "flow",
    "track",
    "peers",
    "sam2",
    "plan",
    "ros",
    "train",
)
ROOT = Path(__file__).parents[1]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
parser.add_argument("--device", default="auto")
parser.add_argument("--check", action="store_true")
parser.add_argument("--data", type=Path, help="with ycbv and mustard_video, for SAM2's accuracy")
parser.add_argument("--scenes", type=Path, help="from render_scenes.py, for the peers")
parser.add_argument("--sequences", type=Path, help="from render_sequences.py, for the peers")
parser.add_argument("--objects", type=Path, help="their prepared objects")
parser.add_argument("--only", help=argparse.SUPPRESS)
args = parser.parse_args()
if unknown := set(args.sections) - set(SECTIONS):
    parser.error(f"no section is called {', '.join(unknown)}")

if args.only:
    try:
        importlib.import_module(f"timed.{args.only}").run(args)
    except ImportError as error:
        print(f"| Skipped: {error} |")
    sys.exit()

failed = 0
if args.check:
    tests = [sys.executable, "-m", "pytest", "-q", "--noconftest", "test/devices"]
    failed |= subprocess.call(tests, cwd=ROOT)
subprocess.check_call([sys.executable, "-m", "se3flow_ros.kernels.ready"])
print("| Case | Runs | Median ms | 95% ms | Peak MB |\n|---|---|---|---|---|")
for section in args.sections or SECTIONS:
    print(f"| **{section}** |", flush=True)
    # A process of its own, so that one section's memory is not counted in the next.
    failed |= subprocess.call([sys.executable, *sys.argv, "--only", section])
sys.exit(bool(failed))
