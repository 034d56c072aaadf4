"""Showing the velocity that a locomotion task pays for."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.errors import InputError


class ForwardVelocity(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Appends the last step's mean forward velocity to the observation; 0 after a reset.

    MuJoCo's locomotion tasks pay for this velocity but do not show it. Unlike the position it
    comes from, it stays bounded, so a model can take it as an input.
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        space = env.observation_space
        if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
            raise InputError(f"ForwardVelocity needs observations that are vectors, got {space}")
        self.observation_space = gym.spaces.Box(
            np.append(space.low, -np.inf), np.append(space.high, np.inf), dtype=np.float64
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return np.append(obs, 0.0), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if "x_velocity" not in info:
            raise InputError(
                "ForwardVelocity needs info['x_velocity']: use it on a MuJoCo locomotion task"
            )
        return np.append(obs, info["x_velocity"]), reward, terminated, truncated, info
