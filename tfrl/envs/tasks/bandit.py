"""A task for meta-learning: which arm pays has to be found out anew in each trial."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks


class Bandit(gym.Env):
    """Two arms, and episodes of one pull. `set_task` draws the good arm.

    Args:
        chance: that the good arm pays 1. The other pays with the remaining chance.
    """

    def __init__(self, chance: float = 1.0) -> None:
        checks.within("chance", chance, 0.5, 1)
        self.observation_space = gym.spaces.Box(0, 1, (1,))
        self.action_space = gym.spaces.Discrete(2)
        self._chance, self._good = chance, 0

    def set_task(self, good_arm: int | None = None) -> None:
        self._good = int(self.np_random.integers(2)) if good_arm is None else good_arm

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        pays = (self.np_random.random() < self._chance) == (action == self._good)
        return np.zeros(1, np.float32), float(pays), True, False, {}
