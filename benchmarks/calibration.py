"""`se3flow calibrate` against the simulated cell's nodes, whose true mount is known.

python benchmarks/calibration.py [--seeds N]     (after `source install/local_setup.bash`)
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from se3flow_ros.frames.poses import invert
from se3flow_ros.nodes import graph
from se3flow_ros.nodes.simulation import SimConfig

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=8)
graph.isolate()
for seed in range(7200, 7200 + parser.parse_args().seeds):
    sim = SimConfig(
        seed, latency=round(np.random.default_rng(seed).uniform(0, 0.12), 3), board=True
    )
    parameters = {f"sim.{name}": value for name, value in vars(sim).items()} | {"arm.enabled": True}
    config = Path(__file__).parents[1] / "config"
    with (
        graph.running(["camera", "arm"], config, [], parameters),
        tempfile.TemporaryDirectory() as out,
    ):
        command = ["se3flow", "calibrate", "--json", "--out", f"{out}/a.yaml"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(f"{seed}: {done.stderr.splitlines()[-1]}")
        continue
    found = json.loads(done.stdout)
    miss = invert(sim.world().T_tcp_camera) @ found["T_tcp_camera"]
    print(
        f"{seed}: {found['views']} views, {1000 * np.linalg.norm(miss[:3, 3]):.2f} mm and "
        f"{np.degrees(Rotation.from_matrix(miss[:3, :3]).magnitude()):.3f}° off, stated "
        f"{1000 * found['error']:.2f} mm and {found['error_deg']:.3f}°; residual "
        f"{found['residual_px']:.2f} px; "
        f"latency {1000 * (found['latency'] - sim.latency):+.0f} ms off",
        flush=True,
    )
