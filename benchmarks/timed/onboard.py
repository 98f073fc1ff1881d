"""From a mesh to a prepared object."""

import tempfile
from functools import partial
from pathlib import Path

from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.onboard import onboard
from timed.clock import SE3FLOW, clock, command


def run(args):
    mesh = Mug().mesh()
    onboard([mesh])
    for splits, calls, commands in ((0, 3, 0), (3, 3, 1), (2, 1, 0), (1, 0, 1)):
        for _ in range(splits):
            mesh = mesh.subdivide()
        faces = f"{len(mesh.faces):,} faces"
        if calls:
            clock(f"Onboarding {faces}", [partial(onboard, [mesh])] * calls, warm=False)
        if commands:
            with tempfile.TemporaryDirectory() as folder:
                mesh.export(file := Path(folder, "mug.ply"))
                arguments = [*SE3FLOW, "onboard", file, "--units", "m", "--out", f"{folder}/mug"]
                command(f"`se3flow onboard`, {faces}", arguments, commands)
