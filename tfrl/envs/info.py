"""What policies and models keep of an environment: its spaces and spec, never the simulator."""

import copy
import pkgutil
from typing import Any

import gymnasium as gym

from tfrl.envs.make import make
from tfrl.envs.wrappers import layers
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import TransitionFn

_DEFAULT_PATH_LENGTH = 1000
_RECORDERS = (gym.wrappers.RecordVideo, gym.wrappers.HumanRendering, gym.wrappers.RenderCollection)
_ADDED_BY_MAKE = (
    gym.wrappers.TimeLimit,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
)
_WITHOUT_ARGUMENTS = tuple(
    base.__init__
    for base in (gym.Wrapper, gym.ActionWrapper, gym.ObservationWrapper, gym.RewardWrapper)
)


class EnvInfo(Serializable):
    """An environment's spaces, how to make it again, and its reward and termination if needed.

    `spec` holds `id`, `entry_point`, `kwargs`, `max_episode_steps` and `wrappers`, a list of
    `(class, kwargs)` from the inside out. It is `None` where the environment cannot be remade.
    """

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        spec: dict[str, Any] | None,
        reward: TransitionFn | None = None,
        termination: TransitionFn | None = None,
    ) -> None:
        self.quick_init(locals())
        self.observation_space, self.action_space = observation_space, action_space
        self.spec, self.reward, self.termination = spec, reward, termination

    @classmethod
    def of(cls, env: "gym.Env | EnvInfo") -> "EnvInfo":
        """Describe `env`."""
        if isinstance(env, EnvInfo):
            return env
        if not isinstance(env, gym.Env):
            raise InputError(
                f"env must be a single Gymnasium environment, such as gym.make('Pendulum-v1'), "
                f"got {env!r}"
            )
        return cls(
            copy.deepcopy(env.observation_space), copy.deepcopy(env.action_space), _spec(env)
        )

    def make(self, env_id: str | None = None, **kwargs: Any) -> gym.Env:
        """A new environment like the one described, or `env_id` inside the same wrappers."""
        if env_id is not None:
            env = make(env_id, **kwargs)
        elif self.spec is None:
            raise InputError(
                "the environment cannot be made again, because it is not registered or a wrapper "
                "does not record its arguments and statistics: pass it yourself (--env module:Id "
                "on the command line)"
            )
        else:
            fields = {name: value for name, value in self.spec.items() if name != "wrappers"}
            env = make(gym.envs.registration.EnvSpec(**fields), **kwargs)
        for wrapper, arguments in self.spec["wrappers"] if self.spec else ():
            env = wrapper(env, **arguments)
        return env

    def require_suits(self, policy: Any) -> None:
        """Refuse a policy that was built for other spaces."""
        if (built_for := env_of(policy)) is not None:
            built_for.require_same_spaces(self, "the policy", "the environment")

    def require_same_spaces(self, other: "EnvInfo", ours: str, theirs: str) -> None:
        """Refuse `other` unless its observations and actions are laid out as these are."""
        for kind in ("observation_space", "action_space"):
            a, b = getattr(self, kind), getattr(other, kind)
            boxes = isinstance(a, gym.spaces.Box) and isinstance(b, gym.spaces.Box)
            if a.shape != b.shape if boxes else a != b:
                raise InputError(
                    f"{ours} has the {kind} {a}, but {theirs} has {b}: use the same environment "
                    "and wrappers for both"
                )


def env_of(policy: Any) -> EnvInfo | None:
    """The environment that a policy was built for, if it keeps a description of it."""
    info = getattr(policy, "_env", None)
    return info if isinstance(info, EnvInfo) else None


def path_limit(env: gym.Env) -> int:
    """The environment's time limit, or a default that keeps an endless episode from hanging."""
    limits = [e._max_episode_steps for e in layers(env) if isinstance(e, gym.wrappers.TimeLimit)]
    return min(limits, default=_DEFAULT_PATH_LENGTH)


def _spec(env: gym.Env) -> dict[str, Any] | None:
    spec = env.unwrapped.spec
    if spec is None:
        return None
    wrappers: list[tuple[type, dict[str, Any]]] = []
    limits = []
    for layer in list(layers(env))[-2::-1]:
        if isinstance(layer, gym.wrappers.TimeLimit):
            limits.append(layer._max_episode_steps)
        if isinstance(layer, _ADDED_BY_MAKE + _RECORDERS):
            continue
        if type(layer).__init__ in _WITHOUT_ARGUMENTS:
            wrappers.append((type(layer), {}))
        elif "_saved_kwargs" in vars(layer) and not hasattr(layer, "update_running_mean"):
            wrappers.append((type(layer), vars(layer)["_saved_kwargs"]))
        else:
            return None
    entry_point = spec.entry_point
    if isinstance(entry_point, str) and entry_point.startswith("__main__:"):
        entry_point = pkgutil.resolve_name(entry_point)  # Another process has another __main__.
    return {
        "id": spec.id,
        "entry_point": entry_point,
        "kwargs": {name: value for name, value in spec.kwargs.items() if name != "render_mode"},
        "max_episode_steps": min(limits, default=None),
        "wrappers": wrappers,
    }
