"""Finding the reward and termination that an environment really has, wrappers included."""

import inspect
import warnings
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from tfrl.envs import formulas, functions
from tfrl.envs.make import NEEDS_VELOCITY
from tfrl.envs.wrappers import ForwardVelocity, layers
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import TransitionFn

Kind = Literal["reward", "termination"]

_TRANSPARENT = (
    gym.wrappers.HumanRendering,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.RecordVideo,
    gym.wrappers.RenderCollection,
    gym.wrappers.TimeLimit,
)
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
    """`function`, for the actions that a `RescaleAction` wrapper takes."""

    def __init__(self, function: TransitionFn, scale: np.ndarray, shift: np.ndarray) -> None:
        self.quick_init(locals())
        self._function, self._scale, self._shift = function, scale, shift

    def __call__(self, obs: Any, action: Any, next_obs: Any) -> Any:
        return self._function(obs, action * self._scale + self._shift, next_obs)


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
    if type(env) in _TRANSPARENT or (kind == "termination" and isinstance(env, gym.RewardWrapper)):
        return _find(env.env, kind, has_velocity)
    if type(env) is ForwardVelocity:
        return _find(env.env, kind, has_velocity=True)
    if type(env) is gym.wrappers.RescaleAction:
        outer: Any = env.action_space
        inner: Any = env.env.action_space
        scale = (inner.high - inner.low) / (outer.high - outer.low)
        shift = inner.low - scale * outer.low
        function = _find(env.env, kind, has_velocity)
        return Rescaled(function, scale.astype(np.float32), shift.astype(np.float32))
    raise UnknownTask(f"the wrapper {type(env).__name__} may have changed it")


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
