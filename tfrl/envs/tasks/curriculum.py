"""A ladder of levels, by default the first five of BabyAI (Chevalier-Boisvert et al. 2019)."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.envs.layers import layers
from tfrl.envs.make import make
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.errors import InputError

FIRST_LEVELS = (
    "BabyAI-GoToRedBallNoDists-v0",
    "BabyAI-GoToRedBallGrey-v0",
    "BabyAI-GoToRedBall-v0",
    "BabyAI-GoToObjS4-v0",
    "BabyAI-GoToObjS6-v1",
)
_NEWEST_SHARE = 0.9


class Curriculum(gym.Env):
    """Plays one of several levels. It never moves by itself: the trainer decides when.

    A change of level takes effect at the next `reset`, so a running episode is never cut short.

    Args:
        advance_curriculum_func: `one_hot` puts all of the distribution on the level advanced to.
            `smooth` puts 0.9 on it, and shares the rest among the earlier ones.
        start_index: the first level; by default 0.
        levels: Gymnasium ids or environments, easiest first, with the same spaces.
        **kwargs: go to every level that is given by its id.

    Attributes:
        index: how far the curriculum has advanced.
        distribution: the probability with which `set_task` draws each level.
        level: the level that the next episode plays. Each info names that of its own episode.
    """

    def __init__(
        self,
        advance_curriculum_func: str,
        start_index: int | None = None,
        *,
        levels: Sequence[str | gym.Env] = FIRST_LEVELS,
        **kwargs: Any,
    ) -> None:
        checks.choice("advance_curriculum_func", advance_curriculum_func, ("one_hot", "smooth"))
        if not isinstance(levels, Sequence) or isinstance(levels, str) or not levels:
            raise InputError(f"levels must be a list of ids or environments, got {levels!r}")
        self._smooth = advance_curriculum_func == "smooth"
        self._levels = [_level(level, kwargs) for level in levels]
        first = self._levels[0]
        self.observation_space, self.action_space = first.observation_space, first.action_space
        self.metadata, self.render_mode = first.metadata, first.render_mode
        for name, env in zip(levels, self._levels, strict=True):
            for kind in ("observation_space", "action_space"):
                if not _same(getattr(env, kind), getattr(first, kind)):
                    raise InputError(
                        f"the level {name} has another {kind} than {levels[0]}, so one policy "
                        "could not play both: wrap the levels to match, or leave it out"
                    )
        self._move("start_index", 0 if start_index is None else start_index, smooth=False)
        self.level = self._playing = self.index

    def advance_curriculum(self, index: int | None = None) -> bool:
        """Move the distribution to `index`, by default the next. `set_task` then draws from it.

        Returns:
            False, with nothing changed, if there is no next level.
        """
        if index is None and self.index == len(self._levels) - 1:
            return False
        self._move("index", self.index + 1 if index is None else index, self._smooth)
        return True

    def set_task(self, task: int | None = None) -> None:
        """Draw the level from `distribution`, or take `task`. `reset` alone never draws."""
        if task is None:
            task = int(self.np_random.choice(len(self._levels), p=self.distribution))
        self.set_level(task)

    def set_level(self, index: int) -> None:
        """Play this level, as for evaluation, and leave the position as it is."""
        self.level = self._checked("index", index)

    def set_level_distribution(self, index: int) -> None:
        """Play this level and no other, and advance from it."""
        self._move("index", index, smooth=False)
        self.level = self.index

    def set_distribution(self, chances: Any) -> None:
        """Give each level a probability, and draw the next one by them."""
        chances = np.array(chances, float)
        if chances.shape != (len(self._levels),) or not (
            (chances >= 0).all() and abs(chances.sum() - 1) < 1e-6
        ):
            raise InputError(
                f"chances must be {len(self._levels)} probabilities that sum to 1, got {chances}"
            )
        self.distribution = chances / chances.sum()
        self.set_task()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._playing = self.level
        env = self._levels[self._playing]
        # BabyAI's generator prints a line for each layout that it rejects.
        quiet = type(env.unwrapped).__module__.startswith("minigrid.")
        with contextlib.redirect_stdout(io.StringIO()) if quiet else contextlib.nullcontext():
            obs, info = env.reset(seed=int(self.np_random.integers(2**31)), options=options)
        return obs, info | {"level": self._playing}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self._levels[self._playing].step(action)
        return obs, reward, terminated, truncated, info | {"level": self._playing}

    def render(self) -> Any:
        return self._levels[self._playing].render()

    def close(self) -> None:
        for env in self._levels:
            env.close()

    def _move(self, name: str, index: int, smooth: bool) -> None:
        self.index = index = self._checked(name, index)
        self.distribution = np.eye(len(self._levels))[index]
        if smooth and index > 0:
            self.distribution[:index] = (1 - _NEWEST_SHARE) / index
            self.distribution[index] = _NEWEST_SHARE

    def _checked(self, name: str, index: int) -> int:
        checks.integers(0, **{name: index})
        if index >= len(self._levels):
            raise InputError(
                f"{name} must be one of the levels 0 to {len(self._levels) - 1}, got {index}"
            )
        return int(index)


class Ladder(Curriculum):
    """Draws a level at each reset: any of them alike, until the trainer narrows that."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(self, levels: Sequence[str | gym.Env] = (), **kwargs: Any) -> None:
        super().__init__("smooth", levels=levels, **kwargs)
        self.mix_levels()

    def mix_levels(self) -> None:
        """Give all levels the same chance."""
        self.distribution = np.full(len(self._levels), 1 / len(self._levels))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        gym.Env.reset(self, seed=seed)
        self.set_task()
        return self._start(options)

    def _start(self, options: Any) -> tuple[Any, dict[str, Any]]:
        return super().reset(options=options)


def _level(level: Any, kwargs: dict[str, Any]) -> gym.Env:
    if isinstance(level, gym.Env):
        if any(isinstance(layer, NormalizedEnv) for layer in layers(level)):
            raise InputError(
                f"samplers cannot see a NormalizedEnv or RL2Env inside the level {level}: put it "
                "around the Curriculum"
            )
        return level
    if not isinstance(level, str):
        raise InputError(f"a level must be an id or an environment, got {level!r}")
    try:
        return make(level, **kwargs)
    except TypeError as error:
        raise InputError(f"cannot make the level {level} with {kwargs}: {error}") from None


def _same(a: gym.Space, b: gym.Space) -> bool:
    """Levels may differ in the missions that they can set."""
    if isinstance(a, gym.spaces.Dict) and isinstance(b, gym.spaces.Dict):
        return a.keys() == b.keys() and all(key == "mission" or _same(a[key], b[key]) for key in a)
    return a == b
