"""Gymnasium wrappers."""

import itertools
import types
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.errors import InputError
from tfrl.storage import codec, keras_models

_DEPTH, _BREADTH = 4, 64  # Of the search for an environment's parts.
_WITHOUT_ARGUMENTS = tuple(
    base.__init__
    for base in (gym.Wrapper, gym.ActionWrapper, gym.ObservationWrapper, gym.RewardWrapper)
)
RECORDERS = (gym.wrappers.RecordVideo, gym.wrappers.HumanRendering, gym.wrappers.RenderCollection)
# These leave observations, actions and rewards as they are.
TRANSPARENT = (
    *RECORDERS,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
)


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """The wrappers of `env` from the outside in, then the environment itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def parts(env: object) -> list[object]:
    """The layers of `env`, and what they hold within a few steps, without models and code."""
    found: dict[int, object] = {}

    def visit(part: Any, depth: int) -> None:
        is_foreign = isinstance(part, type | types.ModuleType | types.FunctionType | codec.Shared)
        if depth > _DEPTH or id(part) in found or is_foreign or keras_models.is_model(part):
            return
        found[id(part)] = part
        if isinstance(part, dict | list | tuple):
            held = list(
                itertools.islice(part.values() if isinstance(part, dict) else part, _BREADTH)
            )
        else:
            held = list(getattr(part, "__dict__", {}).values())
        for each in held:
            visit(each, 0 if isinstance(each, gym.Env) else depth + 1)

    visit(env, 0)
    return list(found.values())


def recorded_arguments(wrapper: gym.Env) -> dict[str, Any] | None:
    """Those of its constructor beside the environment, if they say all that it holds."""
    if type(wrapper).__init__ in _WITHOUT_ARGUMENTS:
        return {}
    return None if hasattr(wrapper, "update_running_mean") else vars(wrapper).get("_saved_kwargs")


def without_recorders(env: gym.Env) -> gym.Env:
    """`env`, less the wrappers that write or show films. It is changed in place."""
    if not isinstance(env, gym.Wrapper):
        return env
    inner = without_recorders(env.env)
    if isinstance(env, RECORDERS):
        return inner
    env.env = inner
    return env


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
