"""A task whose dynamics change in mid-episode."""

from typing import Any

import gymnasium as gym
import numpy as np

_ANGLES = np.radians([30, 70, 110, 150])
_THRUSTS = 8.0 * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_GRAVITY, _DRAG, _DT = np.array([0.0, -5.0]), 1.0, 0.1
_REACH = 3.0


class Hover(gym.Env):
    """A craft with four thrusters must stay at the origin. It sees its position and velocity.

    Between steps 20 and 40, one thruster fails and the mass changes from 1 to between 0.5 and 2.
    Neither shows in an observation. `info["changed"]` says whether it has happened.
    """

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32)
        self.action_space = gym.spaces.Box(-1.0, 1.0, (len(_THRUSTS),), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        self._position, self._velocity = rng.uniform(-0.5, 0.5, 2), np.zeros(2)
        self._steps_to_change = int(rng.integers(20, 41))
        self._failing, self._mass = int(rng.integers(len(_THRUSTS))), 2.0 ** rng.uniform(-1, 1)
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, throttle = self._observation(), np.clip(action, -1.0, 1.0).astype(float)
        self._steps_to_change -= 1
        if changed := self._steps_to_change < 0:
            throttle[self._failing] = 0.0
            throttle /= self._mass
        self._velocity += _DT * (throttle @ _THRUSTS + _GRAVITY - _DRAG * self._velocity)
        moved = self._position + _DT * self._velocity
        self._position = moved.clip(-_REACH, _REACH)
        self._velocity *= moved == self._position  # A wall stops it.
        following = self._observation()
        reward = float(self.reward(obs[None], action, following[None])[0])
        return following, reward, False, False, {"changed": changed}

    def reward(self, obs: Any, action: Any, next_obs: Any) -> Any:
        """Minus the distance from the origin, for arrays or tensors."""
        return -((next_obs[:, 0] ** 2 + next_obs[:, 1] ** 2) ** 0.5)

    def termination(self, obs: Any, action: Any, next_obs: Any) -> Any:
        """It never ends."""
        return 0 * next_obs[:, 0]

    def _observation(self) -> np.ndarray:
        return np.concatenate([self._position, self._velocity], dtype=np.float32)
