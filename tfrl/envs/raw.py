"""Seeing through `NormalizedEnv`: returns and models use the environment's own values."""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.info import EnvInfo
from tfrl.envs.normalized import NormalizedEnv
from tfrl.envs.wrappers import TRANSPARENT, layers
from tfrl.errors import InputError
from tfrl.types import Episode

Statistics = list[dict[str, np.ndarray] | None]
"""Those of each `NormalizedEnv` from the outside in; `None` where they stand still."""

_COLUMNS = ("observations", "next_observations", "rewards")
_KEEP_OBSERVATIONS = (NormalizedEnv, gym.ActionWrapper, gym.RewardWrapper, *TRANSPARENT)


def steady(path: Episode) -> Episode:
    """`path`, with the raw columns that it has in place of the normalised ones."""
    return {**path, **{key: path[f"raw_{key}"] for key in _COLUMNS if f"raw_{key}" in path}}


def settings(info: EnvInfo) -> list[dict[str, Any]]:
    """The arguments of each `NormalizedEnv` around the environment."""
    return [kwargs for cls, kwargs in info.wrappers if kwargs and issubclass(cls, NormalizedEnv)]


def hides_observations(info: EnvInfo) -> bool:
    """Whether the observations are standardised."""
    return any(kwargs.get("normalize_obs") for kwargs in settings(info))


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


def moving_statistics(env: gym.Env) -> Statistics:
    """The statistics that stepping `env` changes."""
    return [
        layer.statistics
        if (layer.normalize_obs or layer.normalize_reward) and not layer.frozen
        else None
        for layer in _normalizers(env)
    ]


def average(copies: Sequence[Statistics]) -> Statistics:
    """The mean over copies of an environment."""
    return [
        first
        and {name: np.mean([each[name] for each in (first, *rest) if each], 0) for name in first}
        for first, *rest in zip(*copies, strict=True)
    ]


def adopt(env: gym.Env, statistics: Statistics) -> None:
    """Give `statistics` to the wrappers that are not frozen."""
    for layer, values in zip(_normalizers(env), statistics, strict=True):
        if values and not layer.frozen:
            layer.statistics = values


def frozen(env: gym.Env, trained_with: Statistics) -> gym.Env:
    """Freeze `env`, at the statistics that a policy was trained with if it has any."""
    wrappers = _normalizers(env)
    if len(wrappers) == len(trained_with):
        adopt(env, trained_with)
    elif any(values and values["obs_mean"].ndim for values in trained_with):
        raise InputError(
            "the policy was trained on normalised observations: give tfrl.evaluate an environment "
            "in the same NormalizedEnv or RL2Env wrappers"
        )
    for layer in wrappers:
        layer.freeze()
    return env


def _normalizers(env: gym.Env) -> list[NormalizedEnv]:
    return [layer for layer in layers(env) if isinstance(layer, NormalizedEnv)]
