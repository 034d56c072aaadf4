"""BabyAI's curriculum as a registered task, for training on and for scoring."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from tfrl.envs.tasks.curriculum import FIRST_LEVELS, Ladder


class BabyAI(Ladder):
    """The info of an episode's last step says whether it was a `success`.

    Args:
        shuffle_missions: show the mission of another episode of the level.
    """

    def __init__(
        self,
        levels: Sequence[str | gym.Env] = FIRST_LEVELS,
        shuffle_missions: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(levels, **kwargs)
        self._shuffles = shuffle_missions
        self._shown: dict[str, str] = {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        info["success"] = bool(terminated and reward > 0)
        return obs | self._shown if self._shown else obs, reward, terminated, truncated, info

    def _start(self, options: Any) -> tuple[Any, dict[str, Any]]:
        if self._shuffles:
            self._shown = {"mission": super()._start(options)[0]["mission"]}
        obs, info = super()._start(options)
        return obs | self._shown if self._shown else obs, info
