"""The trials of RL² (Duan et al. 2016): several episodes of one task, shown as one."""

from typing import Any

import gymnasium as gym

from tfrl import checks
from tfrl.envs.layers import layers
from tfrl.errors import InputError


class Trials(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Each reset draws a task with `set_task()`, and the episode lasts for `episodes` inner ones.

    A policy's memory, and the return that it maximises, thus run through the whole trial.
    """

    def __init__(self, env: gym.Env, episodes: int) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, episodes=episodes)
        super().__init__(env)
        checks.integers(1, episodes=episodes)
        if not env.has_wrapper_attr("set_task"):
            raise InputError(
                f"{env.unwrapped} has no set_task to begin a trial with: put tfrl.RL2Env around it"
            )
        self.episodes, self._left = episodes, episodes

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)  # The task is drawn from this seed.
        self.env.get_wrapper_attr("set_task")()
        self._left = self.episodes
        return self.env.reset(options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            self._left -= 1
            if self._left > 0:
                obs, first = self.env.reset()
                info = info | first
        # The last episode's time limit is a true ending: nothing of the trial comes after it.
        return obs, reward, self._left <= 0, False, info


def episodes_in_one(env: gym.Env) -> int:
    """How many of the innermost episodes make one of `env`."""
    count = 1
    for layer in layers(env):
        count *= layer.episodes if isinstance(layer, Trials) else 1
    return count
