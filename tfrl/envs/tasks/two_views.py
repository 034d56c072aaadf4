"""A task that needs both of two cameras."""

from typing import Any

import gymnasium as gym
import numpy as np

_SIZE, _DOT = 16, 2


class TwoViews(gym.Env):
    """Two RGB views side by side in the channels, each with a dot. Naming the higher one pays 1.

    Args:
        blank: hide the second view, which leaves about three quarters of the return.
    """

    def __init__(self, blank: bool = False) -> None:
        self.observation_space = gym.spaces.Box(0, 255, (_SIZE, _SIZE, 6), np.uint8)
        self.action_space = gym.spaces.Discrete(2)
        self._shown, self._higher = 1 if blank else 2, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        rows = self.np_random.choice(_SIZE - _DOT + 1, 2, replace=False)
        columns = self.np_random.integers(_SIZE - _DOT + 1, size=2)
        self._higher = int(rows.argmin())
        self._views = np.zeros((_SIZE, _SIZE, 6), np.uint8)
        for view, row, column in zip(range(self._shown), rows, columns, strict=False):
            self._views[row : row + _DOT, column : column + _DOT, 3 * view : 3 * view + 3] = 255
        return self._views.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        right = bool(action == self._higher)
        return self._views.copy(), float(right), True, False, {"success": right}
