"""The simulated ZED Mini."""

from contextlib import suppress

import mujoco
import numpy as np
import torch

from se3flow_ros.errors import Se3FlowError
from se3flow_ros.sensing.frame import Frame, Intrinsics
from se3flow_ros.sensing.noise import stereo_depth
from se3flow_ros.sim.scene import FOCAL_LENGTH, IMAGE_SIZE
from se3flow_ros.sim.world import TARGET, World

BASELINE = 0.063
DEPTH_RANGE = (0.1, 9.0)


class SimCamera:
    """A `Camera` on the wrist. The world's seed decides how noisy this unit is."""

    def __init__(self, world: World) -> None:
        self._world = world
        height, width = IMAGE_SIZE
        # torch's CUDA build loads Triton late, and its LLVM crashes if Mesa's was loaded first.
        with suppress(ImportError):
            import triton  # noqa: F401
        try:
            self._renderer = mujoco.Renderer(world.model, height, width)
        except (ImportError, RuntimeError, mujoco.FatalError) as error:
            raise Se3FlowError(
                f"MuJoCo cannot render ({error}). Install libegl1 and libgl1-mesa-dri. A program "
                "that imports mujoco before se3flow_ros must set MUJOCO_GL=egl."
            ) from error
        K = [[FOCAL_LENGTH, 0, (width - 1) / 2], [0, FOCAL_LENGTH, (height - 1) / 2], [0, 0, 1]]
        self._intrinsics = Intrinsics(np.array(K), IMAGE_SIZE)
        rng = np.random.default_rng([world.seed, 1])
        self._disparity_error, self._scale = rng.uniform(0.2, 1.0), rng.uniform(0.99, 1.01)
        self._generator = torch.Generator().manual_seed(world.seed)

    def grab(self) -> Frame:
        """See `Camera`. As from the ZED SDK, unknown depth is NaN and too far is infinite."""
        colour = torch.from_numpy(self.picture("wrist"))
        grain = torch.randint(-3, 4, (*IMAGE_SIZE, 1), dtype=torch.int16, generator=self._generator)
        self._renderer.enable_depth_rendering()
        true = torch.from_numpy(self._renderer.render())[None]
        self._renderer.disable_depth_rendering()
        error_at_1m = self._disparity_error / (FOCAL_LENGTH * BASELINE)
        depth = self._scale * stereo_depth(true, error_at_1m, 8, 0.02, self._generator)[0]
        depth = depth.masked_fill(depth < DEPTH_RANGE[0], torch.nan)
        return Frame(
            (colour + grain).clamp(0, 255).byte().numpy(),
            depth.masked_fill(true[0] > DEPTH_RANGE[1], torch.inf).numpy(),
            self._intrinsics,
        )

    def picture(self, camera: str) -> np.ndarray:
        """A noise-free (H, W, 3) image from `wrist` or `room`."""
        self._renderer.update_scene(self._world.data, camera)
        # Shadows show a lift to a person, and triple the time of a frame.
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera == "room"
        return np.asarray(self._renderer.render())

    def true_mask(self) -> np.ndarray:
        """(H, W) the target's pixels, to stand for a user's prompt or for a segmenter."""
        self._renderer.enable_segmentation_rendering()
        geoms = self.picture("wrist")[..., 0]
        self._renderer.disable_segmentation_rendering()
        model = self._world.model
        return np.asarray((model.geom_bodyid == model.body(TARGET).id)[geoms] & (geoms >= 0))

    def close(self) -> None:
        """Free the OpenGL context."""
        self._renderer.close()
