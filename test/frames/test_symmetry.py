import numpy as np
import pytest
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.symmetry import Symmetry
from se3flow_ros.geometry import rotations
from se3flow_ros.geometry.poses import Poses
from se3flow_ros.geometry.symmetry import angles, fold

PIVOT = np.array([0.02, -0.01, 0.03])
KINDS = ["none", "z:2", "z:4 x:2", "z:4 1,1,1:3", "1,2,3:inf", "z:inf x:2"]


@pytest.mark.parametrize(("words", "count"), list(zip(KINDS, [1, 2, 8, 24, 1, 2], strict=True)))
def test_words_give_the_whole_group(words, count):
    assert len(Symmetry.parse(words.split(), PIVOT).turns) == count


@pytest.mark.parametrize("words", ["q:2", "z:0", "0,0,0:2", "z:inf x:3", "z:5 x:7", "z:inf x:inf"])
def test_impossible_symmetries_are_refused(words):
    with pytest.raises(Se3FlowError):
        Symmetry.parse(words.split(), PIVOT)


@pytest.mark.parametrize("words", KINDS)
def test_folding_gives_the_nearest_equivalent(words, generator):
    symmetry = Symmetry.parse(words.split(), PIVOT)
    poses = Poses(rotations.uniform((40,), generator), torch.randn(40, 3, generator=generator))
    target = rotations.uniform((), generator)
    copies = poses[:, None] @ Poses.from_numpy(symmetry.transforms(720), target.device)
    least, which = rotations.log(target.T @ copies.R).norm(dim=-1).min(1)
    folded = fold(poses, target, symmetry)
    assert torch.allclose(folded.R, copies.R[range(40), which], atol=0.01)
    assert torch.allclose(folded.p, copies.p[range(40), which], atol=0.001)
    assert torch.allclose(angles(target[None], poses.R, symmetry)[0], least, atol=0.005)
