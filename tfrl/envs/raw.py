"""Seeing through normalisers: returns and models use the environment's own values."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.info import EnvInfo
from tfrl.envs.layers import TRANSPARENT, layers
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.errors import InputError
from tfrl.types import Episode

Statistics = list[dict[str, np.ndarray]]
"""Those of each `NormalizedEnv` and Gymnasium `NormalizeObservation`, from the outside in."""

_Normalizer = NormalizedEnv | gym.wrappers.NormalizeObservation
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
    return [kwargs for cls, kwargs in info.wrappers if kwargs and _is(cls, NormalizedEnv)]


def hides_observations(info: EnvInfo) -> bool:
    """Whether the observations are standardised."""
    return any(kwargs.get("normalize_obs") for kwargs in settings(info))


def hides_rewards(info: EnvInfo) -> bool:
    """Whether the rewards are scaled, normalised or rounded."""
    return _has(info, gym.wrappers.NormalizeReward) or any(map(_changes_rewards, settings(info)))


def has_statistics(info: EnvInfo) -> bool:
    """Whether any `NormalizedEnv` keeps running statistics."""
    return hides_observations(info) or any(each.get("normalize_reward") for each in settings(info))


def shares_statistics(info: EnvInfo) -> bool:
    """Whether there is anything for `statistics` to read, that moves."""
    return has_statistics(info) or _has(info, gym.wrappers.NormalizeObservation)


def require_visible(info: EnvInfo, warn: bool = False) -> None:
    """Refuse an environment whose raw observations are laid out unlike the ones that it shows."""
    hidden = False
    for cls, kwargs in info.wrappers:
        if hidden and (not any(_is(cls, base) for base in _KEEP_OBSERVATIONS)):
            raise InputError(
                f"models learn from raw observations, which {getattr(cls, '__name__', cls)} hides: "
                "put NormalizedEnv outermost, or leave normalize_obs off, since models standardise "
                "their own inputs"
            )
        hidden |= bool(kwargs and _is(cls, NormalizedEnv) and kwargs.get("normalize_obs"))
    if hidden and warn:
        warnings.warn(
            "this policy takes raw observations, because normalised ones drift. Sampler, train and "
            "evaluate give it those; in a loop of your own, pass info['raw_observation']",
            stacklevel=3,
        )


def as_number(reward: Any) -> float:
    """The reward of a step."""
    if isinstance(reward, float):
        return float(reward)
    array = np.asarray(reward)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputError(
            f"the environment's reward must be one number, got {reward!r:.80}: return a float "
            "from step, and sum the parts of a reward that has several"
        )
    return float(array.item())


def stepper(env: gym.Env) -> Callable[[Any], Any]:
    """`env.step`. Behind a reward normaliser, its info has what the task itself paid in all."""
    hiding: list[Any] = [layer for layer in layers(env) if _hides_reward(layer)]
    if not hiding:
        return env.step
    innermost = hiding[-1]
    till = _Till(innermost.env)

    def step(action: Any) -> Any:
        innermost.env, till.total = till, 0.0
        try:
            obs, reward, terminated, truncated, info = env.step(action)
        finally:
            innermost.env = till.env
        info = {**info, "raw_reward": till.total, "normalized_reward": as_number(reward)}
        return obs, reward, terminated, truncated, info

    return step


def statistics(env: gym.Env) -> Statistics:
    return list(map(_read, _normalizers(env)))


def of_gymnasium(values: Statistics) -> Statistics:
    """Those of Gymnasium's wrappers, which even a policy that takes raw observations is behind."""
    return [each for each in values if "count" in each]


def average(copies: Sequence[Statistics]) -> Statistics:
    """The mean over copies of an environment."""
    return [
        {name: np.mean([each[name] for each in layer], axis=0) for name in layer[0]}
        for layer in zip(*copies, strict=True)
    ]


def adopt(env: gym.Env, values: Statistics) -> None:
    """Give statistics to the wrappers that are not frozen."""
    for is_gymnasiums in (False, True):
        given = [each for each in values if ("count" in each) == is_gymnasiums]
        wrappers = [x for x in _normalizers(env) if isinstance(x, NormalizedEnv) != is_gymnasiums]
        if list(map(_size, given)) == [_size(_read(layer)) for layer in wrappers]:
            for layer, own in zip(wrappers, given, strict=True):
                if not _is_frozen(layer):
                    _write(layer, own)
        elif any(map(_size, given)):
            raise InputError(
                "the policy was trained on normalised observations: give it an environment in the "
                "same normalising wrappers, or set policy.env_statistics = []"
            )


def frozen(env: gym.Env, values: Statistics) -> gym.Env:
    """Freeze `env`, at a policy's statistics if it has any."""
    adopt(env, values)
    for layer in _normalizers(env):
        # One of Gymnasium's that has seen next to nothing would divide by next to nothing.
        if isinstance(layer, NormalizedEnv) or layer.obs_rms.count >= 2:
            _freeze(layer, True)
    return env


@contextlib.contextmanager
def freezing(env: gym.Env, values: Statistics) -> Iterator[None]:
    """The same, for the length of the block."""
    before = [(layer, _read(layer), _is_frozen(layer)) for layer in _normalizers(env)]
    try:
        frozen(env, values)
        yield
    finally:
        for layer, own, was_frozen in before:
            _write(layer, own)
            _freeze(layer, was_frozen)


class _Till(gym.Wrapper):
    """Adds up the rewards that pass through it."""

    total = 0.0

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.total += as_number(result[1])
        return result


def _is(cls: type | str, base: type) -> bool:
    return issubclass(cls, base) if isinstance(cls, type) else cls == base.__name__


def _has(info: EnvInfo, base: type) -> bool:
    return any(_is(cls, base) for cls, _ in info.wrappers)


def _hides_reward(layer: gym.Env) -> bool:
    if isinstance(layer, NormalizedEnv):
        return _changes_rewards(vars(layer))
    return isinstance(layer, gym.wrappers.NormalizeReward)


def _changes_rewards(own: dict[str, Any]) -> bool:
    return any(map(own.get, ("normalize_reward", "ceil_reward"))) or own.get("scale_reward", 1) != 1


def _size(values: dict[str, np.ndarray]) -> tuple[int, ...]:
    return np.shape(values["obs_mean"])


def _normalizers(env: gym.Env) -> list[_Normalizer]:
    return [layer for layer in layers(env) if isinstance(layer, _Normalizer)]


def _read(layer: _Normalizer) -> dict[str, np.ndarray]:
    if isinstance(layer, NormalizedEnv):
        return layer.statistics
    moments = layer.obs_rms
    values = {"obs_mean": moments.mean, "obs_var": moments.var, "count": moments.count}
    return {name: np.array(value) for name, value in values.items()}


def _write(layer: _Normalizer, values: dict[str, np.ndarray]) -> None:
    if isinstance(layer, NormalizedEnv):
        layer.statistics = values
    else:
        moments = layer.obs_rms
        moments.mean, moments.var = np.array(values["obs_mean"]), np.array(values["obs_var"])
        moments.count = float(values["count"])


def _is_frozen(layer: _Normalizer) -> bool:
    return layer.frozen if isinstance(layer, NormalizedEnv) else not layer.update_running_mean


def _freeze(layer: _Normalizer, is_frozen: bool) -> None:
    if isinstance(layer, NormalizedEnv):
        layer.freeze(is_frozen)
    else:
        layer.update_running_mean = not is_frozen
