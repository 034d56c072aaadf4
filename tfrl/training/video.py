"""Films of episodes, made by replaying their actions in an environment that renders."""

import ctypes.util
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.envs.source import EnvSource
from tfrl.errors import InputError, brief, missing_extra
from tfrl.storage.atomic import replacing

_MAX_FPS = 30


class Camera:
    """Renders a first frame at once, so that a missing library is found before the long work."""

    def __init__(self, source: EnvSource, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        checks.choice(f"the suffix of {path}", self._path.suffix.lower(), (".gif", ".mp4"))
        try:
            import imageio.v2
        except ImportError:
            raise missing_extra("a video", "video") from None
        self._open = imageio.v2.get_writer
        self._env = source.make()
        if self._env.render_mode != "rgb_array":
            self._env.close()
            if "rgb_array" not in self._env.metadata.get("render_modes", ()):
                raise InputError(
                    f"{self._env.unwrapped} has no rgb_array mode: leave out the video"
                )
            self._env = source.info.make(render_mode="rgb_array")
        self._probe()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._env.close()

    def film(self, seed: int, actions: Sequence[Any]) -> None:
        """Write the episode that follows from `seed` and `actions`, at its natural speed."""
        fps = self._env.metadata.get("render_fps") or _MAX_FPS
        stride = math.ceil(fps / _MAX_FPS)
        options: dict[str, Any] = {"fps": fps / stride, "macro_block_size": 2}
        if self._path.suffix.lower() == ".gif":
            options = {"duration": 1000 * stride / fps, "loop": 0}
        self._env.reset(seed=seed)
        with replacing(self._path) as partial, self._open(partial, **options) as writer:
            writer.append_data(np.array(self._env.render()))
            for step, action in enumerate(actions, 1):
                self._env.step(action)
                if step % stride == 0:
                    writer.append_data(np.array(self._env.render()))

    def _probe(self) -> None:
        model = getattr(self._env.unwrapped, "model", None)
        is_mujoco = hasattr(model, "light_castshadow")
        if model is not None and is_mujoco:
            # Shadows, reflections and multisampling make a software renderer eight times slower.
            model.light_castshadow[:] = model.mat_reflectance[:] = model.vis.quality.offsamples = 0
        self._env.reset(seed=0)
        try:
            self._env.render()
        except gym.error.DependencyNotInstalled:
            raise missing_extra("rendering this environment", "video") from None
        except Exception as error:
            if not is_mujoco:
                raise
            raise InputError(
                f"MuJoCo cannot render ({brief(error)}): without a display, install OSMesa "
                "(apt-get install libosmesa6) and set MUJOCO_GL=osmesa"
            ) from error


def prefer_offscreen_rendering() -> None:
    """Defaults for a command that renders, to be set before MuJoCo or pygame is imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    if headless and ctypes.util.find_library("OSMesa"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
