"""BabyAI's curriculum as a registered task, for training on and for scoring."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl.envs.curriculum import FIRST_LEVELS, Curriculum


class BabyAI(Curriculum):
    """Draws a level at each reset: any of them alike, until `advance_curriculum` narrows that.

    The info of an episode's last step says whether it was a `success`.

    Args:
        shuffle_missions: show the mission of another episode of the level.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"]}  # type: ignore[misc]

    def __init__(
        self,
        levels: Sequence[str | gym.Env] = FIRST_LEVELS,
        shuffle_missions: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__("smooth", levels=levels, **kwargs)
        self._shuffles = shuffle_missions
        self._shown: dict[str, str] = {}
        self.mix_levels()

    def mix_levels(self) -> None:
        """Give all levels the same chance."""
        self.distribution = np.full(len(self._levels), 1 / len(self._levels))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        gym.Env.reset(self, seed=seed)
        self.set_task()
        if self._shuffles:
            self._shown = {"mission": super().reset(options=options)[0]["mission"]}
        obs, info = super().reset(options=options)
        return obs | self._shown if self._shown else obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        info["success"] = bool(terminated and reward > 0)
        return obs | self._shown if self._shown else obs, reward, terminated, truncated, info
