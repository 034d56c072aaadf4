"""What policies and models keep of an environment: its spaces and spec, never the simulator."""

import copy
import pkgutil
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.frames import ImgWrapperEnv
from tfrl.envs.grids import Grid
from tfrl.envs.make import make, make_for_frames
from tfrl.envs.safelife import SafeLife
from tfrl.envs.trials import episodes_in_one
from tfrl.envs.wrappers import layers
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import TransitionFn

_DEFAULT_PATH_LENGTH = 1000
_RECORDERS = (gym.wrappers.RecordVideo, gym.wrappers.HumanRendering, gym.wrappers.RenderCollection)
ADDED_BY_MAKE = (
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

    Args:
        spec: `id`, `entry_point`, `kwargs` and `max_episode_steps`; `None` if it is not registered.
        wrappers: `(class, kwargs)` from the inside out, or `(name, None)` for one that cannot be
            made again.
        attributes: the numbers that it holds, which a user may have edited after making it.
    """

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        spec: dict[str, Any] | None,
        wrappers: list[tuple[Any, dict[str, Any] | None]],
        attributes: dict[str, float],
        reward: TransitionFn | None = None,
        termination: TransitionFn | None = None,
    ) -> None:
        self.quick_init(locals())
        self.observation_space, self.action_space = observation_space, action_space
        self.spec, self.wrappers, self.attributes = spec, wrappers, attributes
        self.reward, self.termination = reward, termination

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
        spaces = copy.deepcopy((env.observation_space, env.action_space))
        return cls(*spaces, _spec(env), _wrappers(env), numbers_of(env.unwrapped))

    @property
    def can_make(self) -> bool:
        """Whether `make` works without an id."""
        return self.spec is not None and all(kwargs is not None for _, kwargs in self.wrappers)

    def make(self, env_id: str | None = None, **kwargs: Any) -> gym.Env:
        """A new environment like the one described, or `env_id` inside the same wrappers."""
        if lost := [name for name, arguments in self.wrappers if arguments is None]:
            raise InputError(
                f"the environment cannot be made again, because its wrapper {lost[0]} keeps "
                "statistics or does not record its arguments (gymnasium.utils."
                "RecordConstructorArgs): build it yourself, and pass it to tfrl.evaluate"
            )
        if env_id is not None and any(
            w is ImgWrapperEnv and a and a["use_img"] for w, a in self.wrappers
        ):
            env = make_for_frames(env_id)
        elif env_id is not None:
            env = make(env_id, **kwargs)
        elif self.spec is None:
            raise InputError(
                "the environment cannot be made again, because it is not registered: pass it "
                "yourself (--env module:Id on the command line)"
            )
        else:
            env = make(gym.envs.registration.EnvSpec(**self.spec), **kwargs)
            vars(env.unwrapped).update(self.attributes)
        for wrapper, arguments in self.wrappers:
            env = wrapper(env, **arguments or {})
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
            same = a.shape == b.shape if boxes else a == b
            if same and boxes and kind == "action_space":
                same = np.allclose([a.low, a.high], [b.low, b.high])
            if not same:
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
    own = (
        env.unwrapped.max_steps
        if isinstance(env.unwrapped, Grid | SafeLife)
        else _DEFAULT_PATH_LENGTH
    )
    return (time_limit(env) or own) * episodes_in_one(env)


def numbers_of(env: gym.Env) -> dict[str, float]:
    """The public attributes of one layer that are plain numbers."""
    public = {name: value for name, value in vars(env).items() if not name.startswith("_")}
    return {name: value for name, value in public.items() if isinstance(value, int | float)}


def time_limit(env: gym.Env) -> int | None:
    """That of its strictest `TimeLimit`."""
    limits = [e._max_episode_steps for e in layers(env) if isinstance(e, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


def _spec(env: gym.Env) -> dict[str, Any] | None:
    spec = env.unwrapped.spec
    if spec is None:
        return None
    entry_point = spec.entry_point
    if isinstance(entry_point, str) and entry_point.startswith("__main__:"):
        entry_point = pkgutil.resolve_name(entry_point)  # Another process has another __main__.
    kwargs = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    if any(isinstance(layer, ImgWrapperEnv) and layer.renders for layer in layers(env)):
        kwargs["render_mode"] = "rgb_array"
    return {
        "id": spec.id,
        "entry_point": entry_point,
        "kwargs": kwargs,
        "max_episode_steps": time_limit(env),
    }


def _wrappers(env: gym.Env) -> list[tuple[Any, dict[str, Any] | None]]:
    wrappers: list[tuple[Any, dict[str, Any] | None]] = []
    for layer in list(layers(env))[-2::-1]:
        if isinstance(layer, ADDED_BY_MAKE + _RECORDERS):
            continue
        if type(layer).__init__ in _WITHOUT_ARGUMENTS:
            wrappers.append((type(layer), {}))
        elif "_saved_kwargs" in vars(layer) and not hasattr(layer, "update_running_mean"):
            wrappers.append((type(layer), vars(layer)["_saved_kwargs"]))
        else:
            wrappers.append((type(layer).__name__, None))
    return wrappers
