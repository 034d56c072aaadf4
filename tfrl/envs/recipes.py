"""Opening the environment of a policy file that holds a recipe for it, and no blueprint."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym

from tfrl.envs.make import make
from tfrl.errors import InputError

PATH_LIMIT = 1000  # Such a policy was trained on episodes cut there, if its task had no limit.
Wrappers = Sequence[tuple[Any, dict[str, Any] | None]]


def is_recipe(spec: Mapping[str, Any] | None) -> bool:
    """Whether a stored spec says how to make the environment."""
    return spec is not None and "entry_point" in spec


def made(spec: Mapping[str, Any], attributes: Mapping[str, float], wrappers: Wrappers) -> gym.Env:
    """The registered task, with its numeric attributes, inside the wrappers."""
    if lost := [name for name, arguments in wrappers if arguments is None]:
        raise InputError(
            f"this file does not hold the environment's wrapper {lost[0]}: build the environment "
            "yourself, and pass it to tfrl.evaluate"
        )
    env = make(gym.envs.registration.EnvSpec(**spec))
    vars(env.unwrapped).update(attributes)
    for wrapper, arguments in wrappers:
        env = wrapper(env, **arguments or {})
    return env
