"""Films of episodes, taken while they are played."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

from tfrl import checks
from tfrl.envs import rendering
from tfrl.envs.source import EnvSource
from tfrl.errors import missing_extra
from tfrl.sampling import chance
from tfrl.storage.atomic import replacing

_MAX_FPS = 30


def require_possible(source: EnvSource, path: str | os.PathLike[str]) -> None:
    """Find a missing library before the long work. A device is not moved for that."""
    _opener(Path(path))
    with source.opened() as env, rendering.switched_on(env, not source.is_open):
        if not source.is_open:
            with chance.spared(env):
                env.reset(seed=0)
                rendering.frame(env)


@contextlib.contextmanager
def filming(env: gym.Env, path: str | os.PathLike[str], is_copy: bool) -> Iterator[gym.Env]:
    """`env` in a wrapper that films its next episode, at its natural speed."""
    path = Path(path)
    opener, fps = _opener(path), rendering.frame_rate(env) or _MAX_FPS
    stride = math.ceil(fps / _MAX_FPS)
    options: dict[str, float] = {"fps": fps / stride, "macro_block_size": 2}
    if path.suffix.lower() == ".gif":
        options = {"duration": 1000 * stride / fps, "loop": 0}
    with (
        rendering.switched_on(env, is_copy),
        replacing(path) as partial,
        opener(partial, **options) as film,
    ):
        yield _Camera(env, film, stride)


class _Camera(gym.Wrapper):
    def __init__(self, env: gym.Env, film: Any, stride: int) -> None:
        super().__init__(env)
        self._add, self._stride, self._steps = film.append_data, stride, 0

    def step(self, action: Any) -> Any:
        if self._steps == 0:  # Only now, because a sampler may repeat a reset.
            self._shoot()
        result = self.env.step(action)
        self._steps += 1
        if self._steps % self._stride == 0:
            self._shoot()
        return result

    def _shoot(self) -> None:
        with chance.spared(self.env):  # A film must not change the score.
            self._add(rendering.frame(self.env))


def _opener(path: Path) -> Any:
    checks.choice(f"the suffix of {path}", path.suffix.lower(), (".gif", ".mp4"))
    try:
        import imageio.v2
    except ImportError:
        raise missing_extra("a video", "video") from None
    return imageio.v2.get_writer
