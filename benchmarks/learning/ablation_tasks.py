"""Small environments that each isolate one mechanism."""

from typing import Any

import gymnasium as gym
import numpy as np


class Task(gym.Env):
    """States are numbered, and an episode starts in 0. A subclass writes `move`."""

    def __init__(self, states: int, actions: int) -> None:
        self.observation_space = gym.spaces.Discrete(states)
        self.action_space = gym.spaces.Discrete(actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        after, reward = self.move(int(action))
        self.state = self.state if after is None else after
        return self.state, reward, after is None, False, {}

    def move(self, action: int) -> tuple[int | None, float]:
        """The next state, or None at the end, and the reward."""
        raise NotImplementedError


class Casino(Task):
    """Any action leads to a state where each of 20 pays standard normal noise. Every value is 0."""

    def __init__(self) -> None:
        super().__init__(2, 20)

    def move(self, action: int) -> tuple[int | None, float]:
        return (None, float(self.np_random.normal())) if self.state else (1, 0.0)


class Arms(Task):
    """One pull, with fixed rewards."""

    def __init__(self, pays: Any) -> None:
        super().__init__(1, len(pays))
        self._pays = np.asarray(pays, float)

    def move(self, action: int) -> tuple[int | None, float]:
        return None, self._pays[action]


class Cliffwalk(Task):
    """One action in each state goes on, and the other ends. Only the last step pays."""

    def __init__(self, length: int) -> None:
        super().__init__(length, 2)
        self._length = length

    def move(self, action: int) -> tuple[int | None, float]:
        if action != self.state % 2:
            return None, 0.0
        return (None, 1.0) if self.state == self._length - 1 else (self.state + 1, 0.0)
