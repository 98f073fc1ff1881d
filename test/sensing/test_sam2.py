import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.sam2 import MaskTracker, Prompt
from se3flow_ros.sim.camera import SimCamera
from se3flow_ros.sim.world import World
from support import iou, sight


def test_a_box_gives_the_mask(sam2, shown):
    rows, columns = np.nonzero(shown.mask)
    box = Prompt((columns.min(), rows.min(), columns.max(), rows.max()))
    assert iou(MaskTracker(sam2, box).update(shown.frame.colour), shown.mask) > 0.9


def test_one_click_follows_the_object_through_a_stream(sam2, hidden, shown):
    tracker = MaskTracker(sam2, Prompt((640, 380)))
    for seen, step in ((hidden, 0), (hidden, 40), (shown, 90), (shown, -350)):
        mask = tracker.update(np.roll(seen.frame.colour, step, 1))
        assert iou(mask, np.roll(seen.mask, step, 1)) > 0.85


@pytest.mark.parametrize("numbers", [(5000, 10), (50, 50, 20, 80), (1, 2, 3), (np.nan, 1)])
def test_a_senseless_prompt_is_refused(numbers):
    with pytest.raises(Se3FlowError):
        Prompt(numbers).corners(480, 640)


def test_a_handle_that_comes_into_view_joins_the_mask(sam2):
    world, tracker = World(seed=4), MaskTracker(sam2, Prompt((640, 360)))
    with closing(SimCamera(world)) as camera:
        for turn in [0.0] * 3 + [0.3] * 5:
            seen = sight(world, camera, turn)
            mask = tracker.update(seen.frame.colour)
    assert iou(mask, seen.mask) > 0.95


def test_a_missing_model_is_named_with_the_way_to_supply_it(tmp_path):
    program = "from se3flow_ros.networks import SAM2, model_folder; model_folder(SAM2)"
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | offline, capture_output=True, text=True
    )
    assert "'facebook/sam2.1-hiera-tiny' is neither cached" in done.stderr
    assert "give such a folder" in done.stderr
