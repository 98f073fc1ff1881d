import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from se3flow_ros.frames.poses import shift
from se3flow_ros.objects.mug import Mug
from se3flow_ros.objects.prepared import DEMO_MUG
from support import errors, plain_box

pytestmark = pytest.mark.usefixtures("weights")


@pytest.fixture
def files(shown, tmp_path):
    return shown.save(tmp_path)


def test_the_demo_looks_again_and_lifts_the_mug(se3flow, tmp_path):
    run = se3flow("demo", "--seed", 201, "--json", "--picture", tmp_path / "demo.png")
    assert run.code == 0 and run.json["lifted"] and run.json["views"] >= 2
    assert run.json["spreads"][-1] < run.json["spreads"][0] / 4
    assert np.array(Image.open(tmp_path / "demo.png")).std() > 20


def test_the_demo_takes_the_users_object(se3flow, prepared, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = se3flow("demo", "--object", prepared(plain_box), "--seed", 201, "--json").json
    assert result["lifted"] and result["views"] == 1


def test_estimate_gives_json_and_a_picture(se3flow, files, shown, tmp_path):
    result = se3flow("estimate", DEMO_MUG, files, "--json", "--picture", tmp_path / "out.png").json
    angle, distance = errors(np.array(result["pose"]), shown.truth)
    assert result["found"] and angle < 5 and distance < 0.01
    assert sum(entry["weight"] for entry in result["hypotheses"]) == pytest.approx(1)
    assert np.array(Image.open(tmp_path / "out.png")).std() > 20


def test_estimate_takes_a_click(se3flow, files, shown):
    del files["--mask"]
    result = se3flow("estimate", DEMO_MUG, files, "--point", 640, 380, "--json").json
    assert errors(np.array(result["pose"]), shown.truth)[0] < 5


@pytest.mark.parametrize("option", ["--rgb", "--depth", "--camera", "--mask"])
def test_a_missing_file_is_named(se3flow, files, option):
    files[option].unlink()
    run = se3flow("estimate", DEMO_MUG, files, "--json")
    assert (run.code, run.out) == (2, "")
    assert f"{files[option]} does not exist" in run.err


@pytest.mark.parametrize("option", ["--rgb", "--depth", "--mask"])
def test_mismatched_sizes_are_both_named(se3flow, files, option):
    Image.open(files[option]).resize((640, 360), Image.NEAREST).save(files[option])
    run = se3flow("estimate", DEMO_MUG, files)
    assert run.code == 2 and "640x360" in run.err and "1280x720" in run.err


def test_an_empty_mask_is_an_answer(se3flow, files, tmp_path):
    Image.new("L", (1280, 720)).save(files["--mask"])
    run = se3flow("estimate", DEMO_MUG, files, "--json", "--picture", tmp_path / "out.png")
    assert run.code == 0 and not run.json["found"] and "empty" in run.json["reason"]


def test_the_picture_never_overwrites_an_input(se3flow, files):
    before = files["--rgb"].read_bytes()
    assert se3flow("estimate", DEMO_MUG, files, "--picture", files["--rgb"]).code == 2
    assert files["--rgb"].read_bytes() == before


def test_onboard_reports_the_size_and_draws_a_preview(se3flow, tmp_path):
    Mug().mesh().apply_transform(shift(x=0.2)).export(tmp_path / "mug.ply")
    folder = tmp_path / "mug"
    made = se3flow("onboard", tmp_path / "mug.ply", "--units", "m", "--out", folder, "--json")
    assert np.allclose(made.json["size"], Mug().mesh().extents, atol=0.001)
    assert made.json["symmetry"]["description"] == "none" and (folder / "preview.png").exists()


def test_parsing_arguments_imports_no_torch():
    probe = (
        "import sys, se3flow_ros.cli.main as m; m.make_parser(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
