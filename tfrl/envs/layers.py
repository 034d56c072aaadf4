"""Looking through an environment's wrappers."""

import itertools
import types
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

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


def is_users(layer: gym.Env) -> bool:
    """Whether its class comes from neither tfrl nor Gymnasium and its adapters."""
    return not type(layer).__module__.startswith(("gymnasium.", "tfrl.", "shimmy.", "ale_py."))


def parts(env: object) -> list[object]:
    """The layers of `env`, and what they hold within a few steps, without models and modules."""
    found: dict[int, object] = {}

    def visit(part: Any, depth: int) -> None:
        is_foreign = isinstance(part, type | types.ModuleType | codec.Shared)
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
