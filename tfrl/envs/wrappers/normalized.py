"""Wrappers that rescale actions, and normalise observations and rewards as they go by."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.envs.layers import layers
from tfrl.errors import InputError

_EPSILON = 1e-8


class NormalizedEnv(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Shows a `Box` of actions as `[-c, c]`, and optionally standardises what comes back.

    The statistics are exponential averages that start at mean 0 and variance 1. Each info holds the
    `normalized_reward`, the environment's own `raw_reward`, and with `normalize_obs` its
    `raw_observation`.

    Args:
        scale_reward: multiplies the reward.
        normalize_obs: centre each entry of the observation, and divide it by its spread.
        normalize_reward: divide the reward by its spread.
        obs_alpha: the weight of the newest observation in the averages.
        reward_alpha: the same for rewards.
        normalization_scale: `c`.

    Attributes:
        frozen: whether the statistics stand still. `freeze` sets it.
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
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            scale_reward=scale_reward,
            normalize_obs=normalize_obs,
            normalize_reward=normalize_reward,
            obs_alpha=obs_alpha,
            reward_alpha=reward_alpha,
            normalization_scale=normalization_scale,
        )
        super().__init__(env)
        checks.within("scale_reward", scale_reward, 0, ends="()")
        checks.within("obs_alpha", obs_alpha, 0, 1, "()")
        checks.within("reward_alpha", reward_alpha, 0, 1, "()")
        checks.within("normalization_scale", normalization_scale, 0, ends="()")
        self.scale_reward, self.normalization_scale = scale_reward, normalization_scale
        self.normalize_obs, self.normalize_reward = normalize_obs, normalize_reward
        self.obs_alpha, self.reward_alpha = obs_alpha, reward_alpha
        self.frozen = False
        # Where one of these lies inside another, the inner one's raw values are passed on.
        inner = [layer for layer in layers(env) if isinstance(layer, NormalizedEnv)]
        self._gets_raw_obs = not any(layer.normalize_obs for layer in inner)

        actions, observations = env.action_space, env.observation_space
        self._rescales = isinstance(actions, gym.spaces.Box) and actions.dtype.kind == "f"
        if isinstance(actions, gym.spaces.Box) and self._rescales:
            if not actions.is_bounded():
                raise InputError(
                    f"{type(self).__name__} cannot rescale the unbounded actions {actions}: give "
                    "the environment's action_space finite low and high"
                )
            self.action_space = gym.spaces.Box(
                -normalization_scale, normalization_scale, actions.shape
            )
        shape: tuple[int, ...] = ()
        if normalize_obs:
            if not isinstance(observations, gym.spaces.Box):
                raise InputError(
                    f"normalize_obs needs a Box of observations, got {observations}: wrap the "
                    "environment in gymnasium.wrappers.FlattenObservation first"
                )
            shape = observations.shape
            self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape)
        self._statistics = {
            "obs_mean": np.zeros(shape),
            "obs_var": np.ones(shape),
            "reward_mean": np.zeros(()),
            "reward_var": np.ones(()),
        }

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        """Copies of `obs_mean`, `obs_var`, `reward_mean` and `reward_var`. It can be assigned."""
        return {name: np.array(value) for name, value in self._statistics.items()}

    @statistics.setter
    def statistics(self, values: Mapping[str, Any]) -> None:
        shapes = {name: np.shape(value) for name, value in self._statistics.items()}
        if {name: np.shape(value) for name, value in values.items()} != shapes:
            raise InputError(
                f"statistics must have the entries and shapes {shapes}: take them from a wrapper "
                "with the same settings, around the same environment"
            )
        self._statistics = {name: np.array(values[name], np.float64) for name in shapes}

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """While the statistics move, the same seed does not give the same values twice."""
        spec = super().spec
        if spec is not None and (self.normalize_obs or self.normalize_reward) and not self.frozen:
            spec = copy.copy(spec)
            spec.nondeterministic = True
        return spec

    def freeze(self, frozen: bool = True) -> None:
        """Stop the statistics, or with `False` let them move again."""
        self.frozen = frozen

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return self._show(obs, dict(info))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(self._native(action))
        reward = float(np.asarray(reward).item())
        own = info["raw_reward"] if is_as_paid(reward, info) else reward
        reward = self._paid(reward)
        info = {**info, "raw_reward": own, "normalized_reward": reward}
        self._note(action, reward, terminated or truncated)
        obs, info = self._show(obs, info)
        return obs, reward, terminated, truncated, info

    def _native(self, action: Any) -> Any:
        if not self._rescales:
            return action
        inner: Any = self.env.action_space
        low, high = inner.low.astype(np.float64), inner.high.astype(np.float64)
        share = (np.asarray(action, np.float64) / self.normalization_scale + 1) / 2
        return np.clip(low + share * (high - low), low, high).astype(inner.dtype)

    def _paid(self, reward: float) -> float:
        if self.normalize_reward:
            reward /= float(self._track("reward", reward, self.reward_alpha)[1])
        return self.scale_reward * reward

    def _note(self, action: Any, reward: float, done: bool) -> None:
        """For a subclass that shows the step's outcome."""

    def _show(self, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if not self.normalize_obs:
            return obs, info
        mean, spread = self._track("obs", obs, self.obs_alpha)
        if self._gets_raw_obs:
            info["raw_observation"] = np.array(obs)
        return ((obs - mean) / spread).astype(np.float32), info

    def _track(self, kind: str, value: Any, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Take `value` into the averages, and return the mean and the spread."""
        mean, var = self._statistics[f"{kind}_mean"], self._statistics[f"{kind}_var"]
        if not self.frozen and np.isfinite(value).all():  # One NaN would stay in them for good.
            mean = (1 - alpha) * mean + alpha * np.asarray(value, np.float64)
            var = (1 - alpha) * var + alpha * (value - mean) ** 2
            self._statistics |= {f"{kind}_mean": mean, f"{kind}_var": var}
        return mean, np.sqrt(var) + _EPSILON


def is_as_paid(reward: float, info: Mapping[str, Any]) -> bool:
    """Whether `reward` is what a `NormalizedEnv` returned, with no shaping or summing since."""
    return "normalized_reward" in info and math.isclose(
        reward, info["normalized_reward"], rel_tol=1e-6
    )
