"""Environments from ids."""

import contextlib
import dataclasses
import importlib
import pkgutil
import weakref
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, parse_env_id

from tfrl.envs import rendering
from tfrl.envs.wrappers.frames import shows_pictures
from tfrl.envs.wrappers.velocity import ForwardVelocity
from tfrl.errors import InputError, missing_extra

NEEDS_VELOCITY = ("HalfCheetah-v5", "Hopper-v5")
# The starts of ids, with the module that registers them and the extra that installs it.
_REGISTERED_BY = {
    ("BabyAI-", "MiniGrid-"): ("minigrid", "babyai"),
    ("PointMaze_", "AntMaze_"): ("gymnasium_robotics", "robotics"),
    ("dm_control/",): ("shimmy", "dm_control"),
}
_EXTRAS = {"mujoco": "mujoco", "box2d": "box2d"}  # By a word in Gymnasium's complaint.
_arguments: "weakref.WeakKeyDictionary[gym.Env, dict[str, Any]]" = weakref.WeakKeyDictionary()


def make(env_id: Any, **kwargs: Any) -> gym.Env:
    """`gym.make`, with short errors. It takes `Id`, `module:Id` or an `EnvSpec`."""
    name = getattr(env_id, "id", env_id)
    rendering.prefer_osmesa()
    if env_id == name:
        _register(str(name))
    try:
        env = gym.make(env_id, **kwargs)
    except gym.error.DependencyNotInstalled as error:
        for word, extra in _EXTRAS.items():
            if word in str(error).lower():
                raise missing_extra(name, extra) from None
        raise InputError(f"cannot make {name}: {error}") from None
    except gym.error.Error as error:
        raise InputError(
            f"unknown environment id {name!r}: {error} For an environment of your own, give "
            "module:Id, where importing the module registers Id"
        ) from None
    except ImportError as error:
        raise InputError(
            f"cannot make {name}: {error} Install the module, or put it on PYTHONPATH"
        ) from None
    except (ValueError, TypeError) as error:
        if isinstance(error, TypeError) and not kwargs:
            raise  # No argument of the user's is at fault.
        raise InputError(f"cannot make {name}: {error}"[:350]) from error
    if env_id == name:
        _arguments[env] = kwargs
    return env


def registered(env: gym.Env) -> EnvSpec | None:
    """The registry's entry for `env`, in a form that another process can use."""
    own = env.unwrapped.spec
    if own is None or (spec := gym.registry.get(own.id)) is None:
        return None
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        return dataclasses.replace(spec, entry_point=pkgutil.resolve_name(spec.entry_point))
    return spec


def reduce_to_id(obj: object) -> Any:
    """The reduction of an environment that `make` made to that call, else `None`."""
    if not isinstance(obj, gym.Wrapper) or obj not in _arguments:
        return None
    return made_again, (registered(obj), _arguments[obj])


def made_again(spec: EnvSpec, kwargs: dict[str, Any]) -> gym.Env:
    """The result of `reduce_to_id`."""
    return make(spec, **kwargs)


def registered_id(env_id: str) -> str:
    """The id with its version, and without the module that registers it. Nothing is made."""
    module, _, name = env_id.rpartition(":")
    rendering.prefer_osmesa()
    _register(name)
    with contextlib.suppress(ImportError, ValueError, gym.error.Error):  # `make` explains those.
        if module:
            importlib.import_module(module)
        namespace, base, version = parse_env_id(name)
        if version is None and (version := find_highest_version(namespace, base)) is not None:
            return f"{name}-v{version}"
    return name


def make_for_frames(env_id: str, **kwargs: Any) -> gym.Env:
    """An environment that renders frames, or whose observations are pictures already."""
    rendering.prefer_offscreen()
    env = make(env_id, **kwargs)
    if shows_pictures(env.observation_space):
        return env
    env.close()
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise InputError(
            f"{env_id} has no frames to learn from: its observations are not pictures, and "
            "rgb_array is not among the render_modes in its metadata"
        )
    return make(env_id, **kwargs | {"render_mode": "rgb_array"})


def for_planning(env: gym.Env, env_id: str) -> gym.Env:
    """`env`, with an observation that is one vector and holds all that its reward needs."""
    space = env.observation_space
    if (spec := env.unwrapped.spec) is not None and spec.id in NEEDS_VELOCITY:
        return ForwardVelocity(env)
    if space.is_np_flattenable and not (
        isinstance(space, gym.spaces.Box) and len(space.shape) == 1
    ):
        if len(space.shape or ()) >= 3:
            raise InputError(
                f"{env_id} has an unsupported observation space: it shows images of shape "
                f"{space.shape}. Use pixel_mpc, or wrap it so that it gives a vector of features"
            )
        return gym.wrappers.FlattenObservation(env)
    return env


def _register(name: str) -> None:
    """Import the module that is known to register such an id."""
    for prefixes, (module, extra) in _REGISTERED_BY.items():
        if name.startswith(prefixes) and name not in gym.registry:
            try:
                importlib.import_module(module)
            except ImportError:
                raise missing_extra(name, extra) from None
