import os
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.flow.condition import Dinov2
from se3flow_ros.networks import DINOV2, SAM2, model_folder
from se3flow_ros.objects.onboard import onboard
from se3flow_ros.objects.prepared import DEMO_MUG, PreparedObject, find_object
from se3flow_ros.pipeline.perceive import Estimator
from se3flow_ros.sensing.sam2 import Sam2
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import World
from support import sight

CPU = torch.device("cpu")


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.fixture(scope="session")
def weights():
    try:
        return [model_folder(name) for name in (DINOV2, SAM2)]
    except Se3FlowError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def dino(weights):
    return Dinov2(CPU)


@pytest.fixture(scope="session")
def sam2(weights):
    return Sam2(CPU)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SE3FLOW_TEST_DATA"):
        pytest.skip("SE3FLOW_TEST_DATA names no folder of real frames")
    return Path(os.environ["SE3FLOW_TEST_DATA"])


@pytest.fixture(scope="session")
def mug():
    return PreparedObject.load(find_object(DEMO_MUG))


@pytest.fixture(scope="session")
def estimator(dino):
    return Estimator(DEMO_MUG, dino)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """Gives the folder of a mesh-making function's object, onboarded once."""

    @cache
    def prepare(make):
        folder = tmp_path_factory.mktemp(make.__name__)
        onboard([make()]).save(folder)
        return folder

    return prepare


def _first_view(turn):
    world = World(seed=200)
    with closing(SimCamera(world)) as camera:
        return sight(world, camera, turn)


@pytest.fixture(scope="session")
def hidden():
    """The simulated mug with its handle turned away."""
    return _first_view(0.0)


@pytest.fixture(scope="session")
def shown():
    """The same with the handle to one side."""
    return _first_view(1.6)
