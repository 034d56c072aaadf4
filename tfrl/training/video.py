"""Films of episodes, made by replaying their actions in an environment that renders."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from tfrl import checks
from tfrl.envs import rendering
from tfrl.envs.source import EnvSource
from tfrl.errors import InputError, missing_extra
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
            if not source.info.can_make:
                raise InputError(
                    f"{self._env.unwrapped} cannot be made again for a video: build it with "
                    'render_mode="rgb_array"'
                )
            self._env = source.info.make(render_mode="rgb_array")
        self._env.reset(seed=0)
        rendering.frame(self._env)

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
            writer.append_data(rendering.frame(self._env))
            for step, action in enumerate(actions, 1):
                self._env.step(action)
                if step % stride == 0:
                    writer.append_data(rendering.frame(self._env))
