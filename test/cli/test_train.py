import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from se3flow_ros.belief.field import FIELD_FILE
from se3flow_ros.flow.checkpoint import FORMAT
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.objects.prepared import DEMO_MUG, FLOW_FILE, PreparedObject, find_object
from se3flow_ros.sensing.sam2 import Prompt
from se3flow_ros.training.field import train_field
from se3flow_ros.training.journal import CHECKPOINT_FILE
from se3flow_ros.training.pose_flow import TrainConfig, train_flow
from support import errors

PROGRAM = "from se3flow_ros.cli.main import main; raise SystemExit(main())"


@pytest.fixture(scope="module")
def complete(mug, tmp_path_factory):
    """The demo mug, with a neural SDF."""
    folder = shutil.copytree(find_object(DEMO_MUG), tmp_path_factory.mktemp("mug") / "obj_000007")
    train_field(folder, mug)
    return folder


@pytest.fixture
def trained(complete, tmp_path):
    return shutil.copytree(complete, tmp_path / complete.name)


@pytest.fixture
def untrained(trained):
    (trained / FLOW_FILE).unlink()
    return trained


def test_short_training_does_not_replace_a_better_flow(se3flow, trained):
    before = (trained / FLOW_FILE).read_bytes()
    run = se3flow("train", trained, "--minutes", 0.01)
    assert "earlier flow is the better" in run.out and len(list(trained.glob("flow-*"))) == 1
    assert (trained / FLOW_FILE).read_bytes() == before


def test_the_paper_preset_trains_and_estimates(se3flow, untrained, shown, tmp_path, weights):
    config = TrainConfig(minutes=0.005, preset="paper", held_out_views=16)
    train_flow(untrained, PreparedObject.load(untrained), Dinov2(torch.device("cpu")), config)
    found = se3flow("estimate", untrained, shown.save(tmp_path), "--selection", "none", "--json")
    assert len(found.json["hypotheses"]) == 50
    assert FORMAT.read(untrained / FLOW_FILE)[1]["config"]["velocity"]


def test_sdf_selection_needs_its_field_and_finds_the_pose(se3flow, trained, shown, tmp_path):
    arguments = "estimate", trained, shown.save(tmp_path), "--selection", "sdf", "--json"
    angle, distance = errors(np.array(se3flow(*arguments).json["pose"]), shown.truth)
    assert angle < 10 and distance < 0.02
    (trained / FIELD_FILE).unlink()
    assert "--only-sdf" in se3flow(*arguments).err


def test_a_killed_run_resumes_and_leaves_logs(se3flow, untrained):
    words = ["train", str(untrained), "--minutes", "0.12"]
    with subprocess.Popen([sys.executable, "-c", PROGRAM, *words]) as process:
        while not list(untrained.rglob(CHECKPOINT_FILE)):
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not (untrained / FLOW_FILE).exists()
    report = se3flow(*words, "--json").json["objects"][str(untrained)]
    assert 0 < report["resumed_at_step"] < report["steps"]
    assert (untrained / FLOW_FILE).exists() and not list(untrained.rglob(CHECKPOINT_FILE))
    [logged] = EventAccumulator(report["logs"]).Reload().Scalars("held_out/within_10deg_5cm")
    assert logged.value == pytest.approx(report["held_out"]["within_10deg_5cm"])


def torchrun(*words):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    return subprocess.run(
        [*launcher, *local, "--no-python", sys.executable, "-c", *map(str, words)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def test_two_processes_give_one_flow_and_one_report(untrained):
    out = torchrun(PROGRAM, "train", untrained, "--minutes", 0.02, "--json", "--device", "cpu")
    report = json.loads(out)["objects"][str(untrained)]
    assert report["processes"] == 2 and [path.name for path in untrained.glob("flow*")] == [
        FLOW_FILE
    ]


def test_a_team_learns_from_all_of_its_members():
    program = """
import torch
from se3flow_ros.training.fitting import fit
from se3flow_ros.training.team import joined
with joined(torch.device("cpu")) as (team, _):
    torch.manual_seed(0)
    network = torch.nn.Linear(32, 32)
    loss = lambda: (network(torch.zeros(32)) - team.rank).square().mean()
    steps = fit(network, loss, 0.03, 0.05, team=team)
    print(f"{steps} {float(network.bias.mean())}\\n", end="")
"""
    first, second = torchrun(program).splitlines()
    assert first == second and float(first.split()[1]) == pytest.approx(0.5, abs=0.1)


def write_split(split, sight, truth):
    scene = split / "000001"
    for folder in (split.parent / "models", scene / "rgb", scene / "depth", scene / "mask_visib"):
        folder.mkdir(parents=True)
    depth = np.nan_to_num(sight.frame.depth * 1000, posinf=0).astype(np.uint16)
    left, top, right, bottom = Prompt.around(sight.mask).coordinates
    window = np.s_[top:bottom, left:right]
    K = sight.frame.intrinsics.K - [[0, 0, left], [0, 0, top], [0, 0, 0]]
    for number in range(10):
        Image.fromarray(sight.frame.colour[window]).save(scene / f"rgb/{number:06d}.jpg")
        Image.fromarray(depth[window]).save(scene / f"depth/{number:06d}.png")
        Image.fromarray(sight.mask[window]).save(scene / f"mask_visib/{number:06d}_000000.png")
    pose = {
        "cam_R_m2c": truth[:3, :3].ravel().tolist(),
        "cam_t_m2c": (1000 * truth[:3, 3]).tolist(),
    }
    for name, entry in (("camera", {"cam_K": K.ravel().tolist()}), ("gt", [{"obj_id": 7, **pose}])):
        (scene / f"scene_{name}.json").write_text(json.dumps(dict.fromkeys(range(10), entry)))


def test_a_bop_split_is_learned_from(se3flow, untrained, shown, tmp_path):
    write_split(split := tmp_path / "data/train_real", shown, shown.truth)
    run = se3flow("train", untrained, "--bop", split, "--minutes", 0.01)
    assert "held-out images" in run.out and FORMAT.read(untrained / FLOW_FILE)[1]["report"]["steps"]


def test_a_split_whose_poses_are_for_another_mesh_is_refused(se3flow, untrained, shown, tmp_path):
    write_split(split := tmp_path / "data/train_real", shown, shown.truth + 0.1 * np.eye(4, k=3))
    run = se3flow("train", untrained, "--bop", split, "--minutes", 0.01)
    assert run.code == 2 and "own model" in run.err and not (untrained / FLOW_FILE).exists()


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("selection", ["none", "cluster", "chamfer", "sdf"]),
        ("steps", [f"{kind}-{n}" for kind in ("estimation", "tracking") for n in (1, 2, 3, 5, 10)]),
    ],
)
def test_an_experiment_gives_its_table(se3flow, trained, shown, tmp_path, name, rows):
    write_split(tmp_path / "data/test", shown, shown.truth)
    folders = {"--objects": trained.parent, "--out": tmp_path / "out"}
    summaries = se3flow("experiment", name, tmp_path / "data", folders, "--json").json
    lines = (tmp_path / "out" / name / "table.md").read_text().splitlines()
    assert list(summaries) == rows == [line.split()[1] for line in lines[2:]]
    assert summaries[rows[-1]]["10deg_5cm"] == 1


def test_an_ablation_trains_its_twin_for_as_long(se3flow, untrained, shown, tmp_path):
    write_split(tmp_path / "data/test", shown, shown.truth)
    folders = {"--objects": untrained.parent, "--out": tmp_path / "out"}
    run = se3flow("experiment", "colour", tmp_path / "data", folders, "--minutes", 0.01, "--json")
    assert list(run.json) == ["colour", "no-colour"]
    full, twin = (FORMAT.read(f"{untrained}{end}/{FLOW_FILE}")[1] for end in ("", "-no-colour"))
    assert (full["config"]["colour"], twin["config"]["colour"]) == (True, False)
    assert twin["report"]["minutes"] == 0.01
