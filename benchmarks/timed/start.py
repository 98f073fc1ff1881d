"""Starting up, and refusing what is too large."""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from timed.clock import SE3FLOW, command, note


def run(args):
    bare = command("Python, importing NumPy", [sys.executable, "-c", "import numpy"], 15)
    note(f"`--help` takes {command('`se3flow --help`', [*SE3FLOW, '--help'], 15) / bare:.2f} of it")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiler = ["env", f"XDG_CACHE_HOME={folder}", sys.executable]
        program = "from se3flow_ros.kernels.ready import load_all; load_all()"
        command("Compiling the kernels, once for a machine", [*compiler, "-c", program], 1)

        Image.new("1", (9000, 9000)).save(image := folder / "huge.png")
        (camera := folder / "camera.txt").write_text("600 0 4500 0 600 4500 0 0 1")
        files = ["--rgb", image, "--depth", image, "--camera", camera]
        estimate = [*SE3FLOW, "estimate", "demo_mug", *files]
        command("Refusing 81 megapixels", estimate, 3, code=2)
        command("Refusing a million hypotheses", [*estimate, "--hypotheses", 10**6], 3, code=2)
        with (mesh := folder / "huge.stl").open("wb") as file:
            file.write(bytes(80) + (12_000_000).to_bytes(4, "little"))
            file.truncate(84 + 50 * 12_000_000)
        onboard = [*SE3FLOW, "onboard", mesh, "--units", "m", "--out", folder / "out"]
        command("Refusing 12 million faces", onboard, 3, code=2)
        track = [*SE3FLOW, "track", *["demo_mug"] * 100, folder, "--out", folder / "out.csv"]
        command("Refusing 100 objects", track, 3, code=2)
