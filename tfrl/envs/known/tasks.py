"""Finding the reward and termination that an environment really has, wrappers included."""

import inspect
import warnings
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfrl.envs.known import formulas, functions
from tfrl.envs.layers import TRANSPARENT, layers
from tfrl.envs.make import NEEDS_VELOCITY
from tfrl.envs.wrappers.frames import ImgWrapperEnv
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.envs.wrappers.velocity import ForwardVelocity
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import TransitionFn

Kind = Literal["reward", "termination"]

# Arguments that change pictures, starts or physics, and leave the formulas true.
_HARMLESS = {
    *("render_mode", "width", "height", "camera_id", "camera_name", "default_camera_config"),
    *("reset_noise_scale", "g"),
}
# Attributes that users edit after `gym.make`, with the values that the formulas assume.
_ASSUMED = {
    "goal_position": 0.45,
    "max_torque": 2.0,
    "theta_threshold_radians": np.pi / 15,
    "x_threshold": 2.4,
}


class UnknownTask(InputError):
    """Neither the environment nor the table gives the function."""


class KnownFunction(Serializable):
    """An entry of the table, which snapshots store by the task's id."""

    def __init__(self, env_id: str, kind: Kind) -> None:
        self.quick_init(locals())
        self._function = formulas.TABLE[env_id][kind]

    def __call__(self, obs: Any, action: Any, next_obs: Any) -> Any:
        return self._function(obs, action, next_obs)


class Rescaled(Serializable):
    """`gain` times `function`, for the actions that a rescaling wrapper takes."""

    def __init__(self, function: TransitionFn, scale: Any, shift: Any, gain: float = 1.0) -> None:
        self.quick_init(locals())
        self._function, self._scale, self._shift, self._gain = function, scale, shift, gain

    def __call__(self, obs: Any, action: Any, next_obs: Any) -> Any:
        result = self._function(obs, action * self._scale + self._shift, next_obs)
        return result if self._gain == 1 else self._gain * tf.cast(result, tf.float32)


class Upright(Serializable):
    """A reward of HalfCheetah or Hopper, less `weight` times the square of the torso's pitch."""

    def __init__(self, function: TransitionFn, weight: float) -> None:
        self.quick_init(locals())
        self._function, self._weight = function, weight

    def __call__(self, obs: Any, action: Any, next_obs: Any) -> Any:
        return self._function(obs, action, next_obs) - self._weight * tf.square(next_obs[:, 1])


def find(env: gym.Env, kind: Kind) -> TransitionFn:
    """The environment's own `reward` or `termination` method, else the table's entry.

    Raises:
        UnknownTask: there is none, or a wrapper or an argument may have made it untrue.
    """
    return _find(env, kind, has_velocity=False)


def is_known(env: gym.Env, kind: Kind) -> bool:
    """Whether `find` has an answer."""
    try:
        find(env, kind)
    except UnknownTask:
        return False
    return True


def can_end(env: gym.Env) -> bool:
    """Whether the environment inside the wrappers is known to terminate."""
    spec = env.unwrapped.spec
    own = any(_has_method(layer, "termination") for layer in layers(env))
    return own or (spec is not None and formulas.can_end(spec.id))


def _find(env: gym.Env, kind: Kind, has_velocity: bool) -> TransitionFn:
    if _has_method(env, kind):
        if has_velocity:
            raise UnknownTask("ForwardVelocity changes the observations that it was written for")
        return functions.detach(env, kind)
    if not isinstance(env, gym.Wrapper):
        return _from_table(env, kind, has_velocity)
    if type(env) in TRANSPARENT or (kind == "termination" and isinstance(env, gym.RewardWrapper)):
        return _find(env.env, kind, has_velocity)
    if type(env) is ForwardVelocity:
        return _find(env.env, kind, has_velocity=True)
    if type(env) is gym.wrappers.RescaleAction:
        return _rescaled(env, _find(env.env, kind, has_velocity), 1.0)
    if type(env) is NormalizedEnv:  # Controllers plan on the observations from before it.
        gain = env.scale_reward if kind == "reward" else 1.0
        return _rescaled(env, _find(env.env, kind, has_velocity), gain)
    if type(env) is ImgWrapperEnv and not env.use_img:
        return _find(env.env, kind, has_velocity)
    raise UnknownTask(f"the wrapper {type(env).__name__} may have changed it")


def _rescaled(wrapper: gym.Wrapper, function: TransitionFn, gain: float) -> TransitionFn:
    outer: Any = wrapper.action_space
    inner: Any = wrapper.env.action_space
    if outer is inner:
        return Rescaled(function, 1, 0, gain)
    scale = (inner.high - inner.low) / (outer.high - outer.low)
    shift = inner.low - scale * outer.low
    return Rescaled(function, scale.astype(np.float32), shift.astype(np.float32), gain)


def _has_method(env: gym.Env, kind: Kind) -> bool:
    """`RewardWrapper.reward(reward)` has the name, but is something else."""
    try:
        inspect.signature(getattr(env, kind)).bind("obs", "action", "next_obs")
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def _from_table(env: gym.Env, kind: Kind, has_velocity: bool) -> TransitionFn:
    spec = env.spec
    if spec is None or spec.id not in formulas.TABLE or not type(env).__module__.startswith("gymn"):
        name = spec.id if spec else type(env).__name__
        raise UnknownTask(f"{name} has no method {kind}(obs, action, next_obs)")
    defaults = {name: p.default for name, p in inspect.signature(type(env)).parameters.items()}
    for name, value in spec.kwargs.items():
        pays_only = name.endswith(("_reward", "_weight"))
        if name in _HARMLESS or (kind == "termination" and pays_only):
            continue
        if name not in defaults or not np.array_equal(value, defaults[name]):
            raise UnknownTask(f"the argument {name}={value!r} may have changed it")
    for name, value in _ASSUMED.items():
        if not np.isclose(getattr(env, name, value), value):
            raise UnknownTask(f"the attribute {name} was edited")
    if kind == "reward" and spec.id in NEEDS_VELOCITY and not has_velocity:
        warnings.warn(
            f"{spec.id} hides the velocity that it pays for, so its reward is estimated. Wrap it "
            "in tfrl.ForwardVelocity to make it exact.",
            stacklevel=2,
        )
    return KnownFunction(spec.id, kind)
