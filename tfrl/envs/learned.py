"""What users' own wrappers have gathered in training, such as the moments of a normaliser."""

import contextlib

import gymnasium as gym

from tfrl.envs.layers import is_users, layers, parts
from tfrl.storage import codec

Data = dict[str, bytes]
"""The pickled attributes of those wrappers, each under its wrapper's class and place."""


def read(env: gym.Env) -> Data:
    """Those that are data, and that pickle."""
    found = {}
    for key, (wrapper, name) in _attributes(env).items():
        with contextlib.suppress(Exception):  # A user's object may raise anything.
            found[key] = codec.dumps(vars(wrapper)[name])
    return found


def given(env: gym.Env, data: Data, at_first: Data | None = None) -> gym.Env:
    """`env`, after its wrappers have adopted `data`.

    Args:
        at_first: what they held before training. An attribute that differs from it is left alone.
    """
    now = read(env) if data and at_first else {}
    for wrapper, prefix in _wrappers(env) if data else ():
        for key in (key for key in data if key.startswith(prefix)):
            if at_first is None or now.get(key) == at_first.get(key):
                vars(wrapper)[key.removeprefix(prefix)] = codec.loads(data[key])
    return env


def _wrappers(env: gym.Env) -> list[tuple[gym.Env, str]]:
    own = [layer for layer in layers(env) if isinstance(layer, gym.Wrapper) and is_users(layer)]
    return [(wrapper, f"{index}/{type(wrapper).__name__}/") for index, wrapper in enumerate(own)]


def _attributes(env: gym.Env) -> dict[str, tuple[gym.Env, str]]:
    """Code, and whatever leads back to an environment, must stay with its own copy."""
    return {
        prefix + name: (wrapper, name)
        for wrapper, prefix in _wrappers(env)
        for name, value in vars(wrapper).items()
        if not callable(value) and not any(isinstance(part, gym.Env) for part in parts(value))
    }
