"""Stored files: every released version opens, damage is named, and a failed write loses nothing."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from se3flow_ros.belief.field import FIELD_FILE, load_field
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.checkpoint import FORMAT as FLOW_FORMAT
from se3flow_ros.flow.checkpoint import load_flow
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.frames.hand_eye import HandEye
from se3flow_ros.frames.poses import make_pose
from se3flow_ros.objects.prepared import (
    DEMO_MUG,
    FLOW_FILE,
    FORMAT,
    OBJECT_FILE,
    PreparedObject,
    find_object,
)
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.robot.panda import T_TCP_CAMERA
from support import errors, on_table, plain_box

STORED = Path(__file__).parent / "stored"
"""A coarse `plain_box` as each release wrote it. Flows are in test/flow, calibrations in frames."""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(find_object(DEMO_MUG), tmp_path / "mug")


@pytest.mark.parametrize("version", [1, 2])
def test_an_object_of_each_version_opens_and_gives_the_pose(version):
    estimator, sight = (
        Estimator(STORED / f"object-{version}", Dinov2(torch.device("cpu"))),
        on_table(plain_box()),
    )
    belief = estimator.estimate(sight.frame, sight.mask)
    angles, distances = errors(
        belief.pose @ make_pose(belief.symmetry.turns, np.zeros(3)), sight.truth
    )
    assert len(angles) == 4 and angles.min() < 3 and distances.min() < 0.005


def test_a_neural_sdf_of_version_1_opens():
    model = PreparedObject.load(STORED / "object-2")
    assert load_field(STORED / "object-2", model)(model.points / model.diameter).abs().mean() < 0.01


def flip_a_bit(path, _):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def rewritten(change):
    def rewrite(path, kind):
        arrays, facts = kind.read(path)
        change(arrays, facts)
        kind.write(path, arrays, facts)

    return rewrite


@pytest.mark.parametrize(("name", "kind"), [(OBJECT_FILE, FORMAT), (FLOW_FILE, FLOW_FORMAT)])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path, kind: (kind.write(path, *kind.read(path)), flip_a_bit(path, kind)),
        lambda path, _: path.write_bytes(path.read_bytes()[:-100]),
        rewritten(lambda arrays, _: arrays.popitem()),
        rewritten(lambda _, facts: facts.pop("fingerprint")),
        rewritten(
            lambda arrays, _: arrays.update(
                {k: v * np.nan for k, v in arrays.items() if v.dtype.kind == "f"}
            )
        ),
    ],
    ids=["a flipped bit", "cut off", "an array less", "a fact less", "NaN"],
)
def test_a_damaged_file_is_refused_by_name(folder, name, kind, damage):
    damage(folder / name, kind)
    with pytest.raises(Se3FlowError, match=f"{name} is missing or damaged"):
        load_flow(folder / FLOW_FILE, PreparedObject.load(folder))


@pytest.mark.parametrize("name", [OBJECT_FILE, FLOW_FILE])
def test_a_pickle_in_a_strangers_folder_is_not_run(folder, name):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    (folder / name).write_bytes(pickle.dumps(Planted()))
    with pytest.raises(Se3FlowError, match="damaged"):
        Estimator(folder, Dinov2(torch.device("cpu")))
    assert not (folder / "ran").exists()


def test_a_full_disk_leaves_the_earlier_files_whole(folder, mug, monkeypatch):
    HandEye("a", "b", T_TCP_CAMERA).save(folder / "a.yaml")
    before = {path: path.read_bytes() for path in folder.iterdir()}

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for save in (
        lambda: mug.save(folder),
        lambda: HandEye("c", "d", T_TCP_CAMERA).save(folder / "a.yaml"),
    ):
        with pytest.raises(Se3FlowError, match="No space left"):
            save()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_another_mesh_does_not_orphan_a_neural_sdf(tmp_path, mug):
    folder = shutil.copytree(STORED / "object-2", tmp_path / "box")
    assert (folder / FIELD_FILE).exists()
    with pytest.raises(Se3FlowError, match="trained weights"):
        mug.save(folder)
