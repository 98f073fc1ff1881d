import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from se3flow_ros.cli.main import main
from se3flow_ros.errors import Se3FlowError
from se3flow_ros.frames.poses import interpolate, invert, make_pose, shift, transform
from se3flow_ros.pipeline.calibrate import Calibrator
from se3flow_ros.robot.panda import T_TCP_CAMERA
from se3flow_ros.sensing import mount
from se3flow_ros.sensing.board import Board, Corners
from se3flow_ros.sensing.frame import Intrinsics
from support import errors

LENS = Intrinsics(np.array([[700.0, 0, 640], [0, 690, 360], [0, 0, 1]]), None, (-0.15, 0.03))
POINTS = np.array([[x, y, 0] for x in range(-4, 4) for y in range(-3, 3)]) * 0.026
BOARD = make_pose(np.diag([1.0, -1, -1]), [0.5, 0, 0])


def turned(degrees):
    return make_pose(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), np.zeros(3))


def sights(rng, turns, T_tcp_camera=T_TCP_CAMERA, arm_error=0.0):
    for turn in turns:
        camera = BOARD @ turned(turn) @ shift(*rng.normal(0, 0.02, 2), -rng.choice([0.33, 0.45]))
        rays = transform(invert(camera) @ BOARD, 0.96 * POINTS) @ LENS.K.T
        pixels = LENS.distort(rays[:, :2] / rays[:, 2:]) + rng.normal(0, 0.3, (len(rays), 2))
        slip = shift(*rng.normal(0, arm_error, 3)) @ turned(rng.normal(0, 100 * arm_error, 3))
        yield camera @ invert(T_tcp_camera) @ slip, Corners(POINTS, pixels, LENS)


@pytest.mark.parametrize("seed", range(3))
def test_any_mount_is_found_and_its_error_covers_a_sloppy_arm(seed):
    rng = np.random.default_rng(seed)
    truth = make_pose(Rotation.random(random_state=seed).as_matrix(), rng.uniform(-0.1, 0.1, 3))
    seen = list(sights(rng, rng.uniform(-25, 25, (16, 3)), truth, arm_error=0.0005))
    found = mount.solve(seen)
    (angle, distance), stated = errors(found.T_tcp_camera, truth), mount.errors(found, seen)
    assert distance < 2 * stated[0] < 0.01 and angle < 2 * stated[1] < 1.5
    assert found.scale == pytest.approx(0.96, abs=0.01)


@pytest.mark.parametrize("spread", [[3, 3, 3], [0, 0, 40]], ids=["small turns", "one axis"])
def test_too_little_rotation_is_refused(spread):
    rng = np.random.default_rng(0)
    with pytest.raises(Se3FlowError, match="turned too little"):
        mount.solve(list(sights(rng, rng.uniform(-1, 1, (15, 3)) * spread)))


def test_a_board_that_was_moved_is_refused():
    rng = np.random.default_rng(0)
    seen = list(sights(rng, rng.uniform(-25, 25, (16, 3))))
    with pytest.raises(Se3FlowError, match="must lie still"):
        mount.solve(seen[:8] + [(shift(x=0.03) @ hand, corners) for hand, corners in seen[8:]])


class GuidedByHand:
    """A `Station` that rests for a second and moves for one, with the board in view."""

    def __init__(self):
        turns = np.random.default_rng(0).uniform(-25, 25, (20, 3))
        self._cameras = [BOARD @ turned(turn) @ shift(z=-0.35 - turn[0] / 500) for turn in turns]
        self._now, self._picture = 0.2, Board().picture(60)

    def hand(self, stamp):
        step, phase = divmod(max(stamp, 0), 2)
        camera = interpolate(*self._cameras[int(step) : int(step) + 2], max(phase - 1, 0))
        return camera @ invert(T_TCP_CAMERA)

    def picture(self):
        self._now += 1.3 if self._now % 2 > 1 else 0.7
        K, size = LENS.K * [[0.75], [0.75], [1]], 0.026 / 60
        T = invert(self.hand(self._now - 0.1) @ T_TCP_CAMERA) @ BOARD
        flat = [[size, 0, -299.5 * size], [0, size, -239.5 * size], [0, 0, 1]]
        image = cv2.warpPerspective(self._picture, K @ T[:3, [0, 1, 3]] @ flat, (960, 540))
        return self._now, np.dstack([image] * 3), Intrinsics(K)


def test_guided_views_are_taken_only_at_rest():
    calibrator = Calibrator(GuidedByHand(), Board(), lambda _: None)
    calibrator.follow()
    found = calibrator.result()
    angle, distance = errors(found.T_tcp_camera, T_TCP_CAMERA)
    assert angle < 0.3 and distance < 0.002 and found.latency == pytest.approx(0.1, abs=0.01)


def test_the_printed_board_fits_the_page_and_is_recognised(tmp_path):
    assert main(["calibrate", "--print", str(tmp_path / "board.png")]) == 0
    image = Image.open(tmp_path / "board.png")
    assert (np.divide(image.size, image.info["dpi"]) * 25.4 < [279, 210]).all()
    assert len(Board().find(np.array(image.convert("RGB").reduce(3)), LENS).points) == 48


def test_a_file_that_is_no_calibration_is_not_replaced(tmp_path, capsys):
    (tmp_path / "cell.yaml").write_text("mine: 1\n")
    assert main(["calibrate", "--out", str(tmp_path / "cell.yaml")]) == 2
    assert "not replaced" in capsys.readouterr().err
