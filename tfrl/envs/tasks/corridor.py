"""The stochastic corridor of Kulkarni et al. 2016."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.errors import InputError

_CELL_SIDE = 48


class Corridor(gym.Env):
    """States in a row, from state 1. Action 0 goes left, and action 1 right unless it slips left.

    State 0 ends the episode. It pays 1 if the last state was visited, which the observation does
    not show, and otherwise 0.01. The info has `success`, and the `cell`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(
        self,
        num_states: int = 6,
        stochasticity_of_action_right: float = 0.5,
        render_mode: str | None = None,
    ) -> None:
        checks.integers(3, num_states=num_states)
        checks.within("stochasticity_of_action_right", stochasticity_of_action_right, 0, 1)
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self._last, self._slip = num_states - 1, stochasticity_of_action_right
        self.observation_space = gym.spaces.Discrete(num_states)
        self.action_space, self.render_mode = gym.spaces.Discrete(2), render_mode
        self._at, self._has_been_far = 1, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._at, self._has_been_far = 1, False
        return self._at, self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in (0, 1):
            raise InputError(f"the action must lie in {self.action_space}, got {action!r}")
        goes_right = action == 1 and self.np_random.random() >= self._slip
        self._at = min(self._at + 1, self._last) if goes_right else max(self._at - 1, 0)
        self._has_been_far |= self._at == self._last
        reward = 0.0 if self._at else 1.0 if self._has_been_far else 0.01
        return self._at, reward, self._at == 0, False, self._info()

    def render(self) -> Any:
        frame = np.full((1, self._last + 1, 3), 245, np.uint8)
        frame[0, 0 if self._has_been_far else -1] = (40, 170, 70)
        frame[0, self._at] = (210, 40, 40)
        return frame.repeat(_CELL_SIDE, axis=0).repeat(_CELL_SIDE, axis=1)

    def _info(self) -> dict[str, Any]:
        return {"success": self._has_been_far and not self._at, "cell": np.array([0, self._at])}
