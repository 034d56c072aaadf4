"""The observations of RL² (Duan et al. 2016), from which a recurrent policy can infer its task."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.errors import InputError


class RL2Env(NormalizedEnv):
    """Appends the previous action, reward and `done` to the observation.

    They outlast `reset`, so that the next episode of a task begins by showing how the last one
    ended. `set_task` zeroes them. The other arguments are those of `NormalizedEnv`; the appended
    entries are not standardised.

    Args:
        ceil_reward: round the reward up, both as returned and as shown.
    """

    def __init__(
        self,
        env: gym.Env,
        scale_reward: float = 1.0,
        normalize_obs: bool = False,
        normalize_reward: bool = False,
        obs_alpha: float = 0.001,
        reward_alpha: float = 0.001,
        normalization_scale: float = 10.0,
        ceil_reward: bool = False,
    ) -> None:
        shared: dict[str, Any] = {
            "scale_reward": scale_reward,
            "normalize_obs": normalize_obs,
            "normalize_reward": normalize_reward,
            "obs_alpha": obs_alpha,
            "reward_alpha": reward_alpha,
            "normalization_scale": normalization_scale,
        }
        gym.utils.RecordConstructorArgs.__init__(self, **shared, ceil_reward=ceil_reward)
        super().__init__(env, **shared)
        self.ceil_reward = ceil_reward
        shown, actions = self.observation_space, self.action_space
        if not isinstance(shown, gym.spaces.Box) or len(shown.shape) != 1:
            raise InputError(
                f"RL2Env needs observations that are vectors, got {shown}: wrap the environment "
                "in gymnasium.wrappers.FlattenObservation, after FilterObservation if it has text"
            )
        if not actions.is_np_flattenable:
            raise InputError(f"RL2Env cannot show the actions {actions} as a vector")
        # Unbounded, because an action that is out of range is shown as it was given.
        free = np.full(gym.spaces.flatdim(actions) + 1, np.inf)
        self.observation_space = gym.spaces.Box(
            np.concatenate([shown.low, -free, [0]], dtype=np.float32),
            np.concatenate([shown.high, free, [1]], dtype=np.float32),
        )
        self._outcome = np.zeros(len(free) + 1, np.float32)
        self._has_stepped = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._outcome[-1] = self._has_stepped  # An episode that is cut from outside is done too.
        return super().reset(seed=seed, options=options)

    def set_task(self, *task: Any, **options: Any) -> None:
        """Begin a new task, and pass the arguments to the environment's own `set_task`, if any."""
        if self.env.has_wrapper_attr("set_task"):
            self.env.get_wrapper_attr("set_task")(*task, **options)
        elif options or any(value is not None for value in task):
            raise InputError(f"{self.env.unwrapped} has no set_task to take this task: pass none")
        self._outcome, self._has_stepped = np.zeros_like(self._outcome), False

    def _paid(self, reward: float) -> float:
        reward = super()._paid(reward)
        return float(np.ceil(reward)) if self.ceil_reward else reward

    def _note(self, action: Any, reward: float, done: bool) -> None:
        flat: Any = gym.spaces.flatten(self.action_space, action)
        self._outcome = np.concatenate([flat, [reward, done]], dtype=np.float32)
        self._has_stepped = True

    def _show(self, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        obs, info = super()._show(obs, info)
        if self.normalize_obs or not self._gets_raw_obs:
            info["raw_observation"] = self._extended(np.ravel(info["raw_observation"]))
        obs = self._extended(obs)
        return obs, info | {"next_obs_rewardfree": np.delete(obs, -2)}

    def _extended(self, obs: Any) -> np.ndarray:
        return np.concatenate([obs, self._outcome], dtype=np.float32)
