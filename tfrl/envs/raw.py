"""Seeing through `NormalizedEnv`: returns and models use the environment's own values."""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.info import EnvInfo
from tfrl.envs.normalized import NormalizedEnv, is_as_paid
from tfrl.envs.rl2 import RL2Env
from tfrl.envs.wrappers import TRANSPARENT, layers
from tfrl.errors import InputError
from tfrl.types import Episode

Statistics = list[dict[str, np.ndarray]]
"""Those of each `NormalizedEnv`, from the outside in."""

_COLUMNS = ("observations", "next_observations", "rewards")
_KEEP_OBSERVATIONS = (NormalizedEnv, gym.ActionWrapper, gym.RewardWrapper, *TRANSPARENT)


def steady(path: Episode) -> Episode:
    """`path`, with the raw columns that it has in place of the normalised ones."""
    infos = path.get("env_infos")
    if not isinstance(infos, dict) or "normalized_reward" not in infos:
        return path  # Columns of such names are then the user's own.
    return {**path, **{key: path[f"raw_{key}"] for key in _COLUMNS if f"raw_{key}" in path}}


def settings(info: EnvInfo) -> list[dict[str, Any]]:
    """The arguments of each `NormalizedEnv` around the environment."""
    return [kwargs for cls, kwargs in info.wrappers if kwargs and issubclass(cls, NormalizedEnv)]


def hides_observations(info: EnvInfo) -> bool:
    """Whether the observations are standardised."""
    return any(kwargs.get("normalize_obs") for kwargs in settings(info))


def hides_rewards(info: EnvInfo) -> bool:
    """Whether the rewards are scaled, normalised or rounded."""
    return any(
        each.get("normalize_reward") or each.get("ceil_reward") or each.get("scale_reward", 1) != 1
        for each in settings(info)
    )


def has_statistics(info: EnvInfo) -> bool:
    """Whether any wrapper keeps running statistics."""
    return hides_observations(info) or any(each.get("normalize_reward") for each in settings(info))


def has_memory(info: EnvInfo) -> bool:
    """Whether any wrapper carries something from one episode into the next."""
    return has_statistics(info) or any(kw and issubclass(cls, RL2Env) for cls, kw in info.wrappers)


def require_visible(info: EnvInfo, warn: bool = False) -> None:
    """Refuse an environment whose raw observations are laid out unlike the ones that it shows."""
    hidden = False
    for cls, kwargs in info.wrappers:
        if hidden and (kwargs is None or not issubclass(cls, _KEEP_OBSERVATIONS)):
            raise InputError(
                f"models learn from raw observations, which {getattr(cls, '__name__', cls)} hides: "
                "put NormalizedEnv outermost, or leave normalize_obs off, since models standardise "
                "their own inputs"
            )
        hidden |= bool(kwargs and issubclass(cls, NormalizedEnv) and kwargs.get("normalize_obs"))
    if hidden and warn:
        warnings.warn(
            "this policy takes raw observations, because normalised ones drift. Sampler, train and "
            "evaluate give it those; in a loop of your own, pass info['raw_observation']",
            stacklevel=3,
        )


def own_reward(reward: float, info: dict[str, Any]) -> float:
    """The environment's own reward for a step, unless a wrapper further out changed it again."""
    if is_as_paid(reward, info):
        return info["raw_reward"]
    warnings.warn(
        "a wrapper around NormalizedEnv changes its rewards, so returns are not the environment's "
        "own: put NormalizedEnv outermost",
        stacklevel=2,
    )
    return reward


def statistics(env: gym.Env) -> Statistics:
    return [layer.statistics for layer in _normalizers(env)]


def average(copies: Sequence[Statistics]) -> Statistics:
    """The mean over copies of an environment."""
    return [
        {name: np.mean([each[name] for each in layer], axis=0) for name in layer[0]}
        for layer in zip(*copies, strict=True)
    ]


def adopt(env: gym.Env, values: Statistics) -> None:
    """Give statistics to the wrappers that are not frozen."""
    wrappers = _normalizers(env)
    if [_size(each) for each in values] == [_size(layer.statistics) for layer in wrappers]:
        for layer, own in zip(wrappers, values, strict=True):
            if not layer.frozen:
                layer.statistics = own
    elif any(map(_size, values)):
        raise InputError(
            "the policy was trained on normalised observations: give it an environment in the same "
            "NormalizedEnv or RL2Env wrappers, or set policy.env_statistics = []"
        )


def frozen(env: gym.Env, values: Statistics) -> gym.Env:
    """Freeze `env`, at a policy's statistics if it has any."""
    adopt(env, values)
    for layer in _normalizers(env):
        layer.freeze()
    return env


def _size(values: dict[str, np.ndarray]) -> tuple[int, ...]:
    return np.shape(values["obs_mean"])


def _normalizers(env: gym.Env) -> list[NormalizedEnv]:
    return [layer for layer in layers(env) if isinstance(layer, NormalizedEnv)]
