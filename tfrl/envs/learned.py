"""What users' own wrappers have gathered in training, such as the moments of a normaliser."""

import contextlib

import gymnasium as gym

from tfrl.envs.layers import layers, parts
from tfrl.storage import codec


def read(env: gym.Env) -> bytes | None:
    """The pickled data of those wrappers, if there are any and it pickles."""
    data = [{k: v for k, v in vars(each).items() if _is_data(v)} for each in _of_user(env)]
    with contextlib.suppress(Exception):  # A user's object may raise anything.
        return codec.dumps(data) if data else None
    return None


def given(env: gym.Env, data: bytes | None) -> gym.Env:
    """`env`, after its wrappers have adopted the result of `read`."""
    if data is not None:
        for wrapper, attributes in zip(_of_user(env), codec.loads(data), strict=True):
            vars(wrapper).update(attributes)
    return env


def _of_user(env: gym.Env) -> list[gym.Env]:
    *wrappers, _ = layers(env)
    return [x for x in wrappers if not type(x).__module__.startswith(("gymnasium.", "tfrl."))]


def _is_data(value: object) -> bool:
    """Code, and whatever leads back to an environment, must stay with its own copy."""
    return not callable(value) and not any(isinstance(part, gym.Env) for part in parts(value))
