"""What policies and models keep of an environment. Loading it does not need the simulator."""

import copy
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self, runtime_checkable

import gymnasium as gym
import numpy as np

from tfrl.descriptions import describe
from tfrl.envs import contexts, learned, recipes, swapping
from tfrl.envs.blueprint import Blueprint
from tfrl.envs.layers import RECORDERS, is_users, layers, recorded_arguments
from tfrl.envs.make import make
from tfrl.envs.tasks.grids import Grid
from tfrl.envs.tasks.safelife import SafeLife
from tfrl.envs.wrappers.frames import ImgWrapperEnv
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.envs.wrappers.trials import episodes_in_one
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import TransitionFn

LONGEST_EPISODE = 108_000  # Without a time limit. Atari's games end by then, at the latest.
ADDED_BY_MAKE = (
    gym.wrappers.TimeLimit,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
)
_NORMALISERS = (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward)


class EnvInfo(Serializable):
    """An environment's spaces, a description and a blueprint, and its reward and termination.

    Args:
        spec: `id`, `kwargs` and `max_episode_steps`; `None` if it is not registered.
        wrappers: `(class, kwargs)` from the inside out. A class that loading should not need is
            given by its name, and `kwargs` is `None` where the wrapper does not record them.
        attributes: empty, except in files that hold a recipe.

    Attributes:
        blueprint: `None` for an environment that cannot be copied, and that came without an id.
        unlearned, learned: what the user's own wrappers held at first, and hold after training.
        trained_in: the environment that `train` last used in this one's place.
        path_limit: the steps after which it cut episodes there.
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
        self.spec, self.wrappers, self._attributes = spec, wrappers, attributes
        self.reward, self.termination = reward, termination
        self.blueprint: Blueprint | None = None
        self.unlearned: learned.Data = {}
        self.learned: learned.Data = {}
        self.trained_in: EnvInfo | None = None
        self.path_limit: int | None = None

    @classmethod
    def of(cls, env: "gym.Env | EnvInfo") -> "EnvInfo":
        """Describe `env`, and copy it if that is possible."""
        if isinstance(env, EnvInfo):
            return env
        if not isinstance(env, gym.Env):
            raise InputError(
                f"env must be a single Gymnasium environment, such as gym.make('Pendulum-v1'), "
                f"got {env!r}"
            )
        contexts.remember(env)
        spaces = copy.deepcopy((env.observation_space, env.action_space))
        info = cls(*spaces, _spec(env), _wrappers(env), {})
        info.blueprint, info.unlearned = Blueprint.of(env), learned.read(env)
        return info

    def clone(self, **overrides: Any) -> Self:
        twin = type(self)(**self._init_args | overrides)
        twin.set_state(self.get_state())
        return twin

    def get_state(self) -> dict[str, Any]:
        state = {
            name: getattr(self, name)
            for name in ("blueprint", "unlearned", "learned", "trained_in", "path_limit")
        }
        return {name: value for name, value in state.items() if value}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.blueprint = state.get("blueprint", self.blueprint)
        self.unlearned, self.learned = state.get("unlearned", {}), state.get("learned", {})
        self.trained_in, self.path_limit = state.get("trained_in"), state.get("path_limit")

    def make(self, env_id: str | None = None) -> gym.Env:
        """A copy of the environment, or `env_id` inside its wrappers."""
        if self.trained_in is not None:
            return self.trained_in.make(env_id)
        if env_id is not None:
            return swapping.with_task(self.make(), env_id) if self.wrappers else make(env_id)
        if self.blueprint is not None:
            env = learned.given(self.blueprint.make(), self.learned)
        elif self.spec is not None and recipes.is_recipe(self.spec):
            env = recipes.made(self.spec, self._attributes, self.wrappers)
        else:
            raise InputError(
                "the environment could not be saved, so it cannot be made again: build it "
                + (
                    "with its wrappers, and pass it to tfrl.evaluate"
                    if self.wrappers
                    else "yourself, or give its id (--env module:Id)"
                )
            )
        # A VAE that the environment shares with a policy may have learned since it was copied.
        vaes = [kwargs["vae"] for cls, kwargs in self.wrappers if cls is ImgWrapperEnv and kwargs]
        cameras = [layer for layer in layers(env) if type(layer) is ImgWrapperEnv]
        for camera, vae in zip(reversed(cameras), vaes, strict=True):
            camera.vae = vae
        return env

    def scoring_limit(self, own: int) -> int:
        """The steps that cut an episode of `make()`, whose `path_limit` is `own`."""
        is_cut = self.spec and recipes.is_recipe(self.spec) and not self.spec["max_episode_steps"]
        if self.path_limit is None and own >= LONGEST_EPISODE and is_cut:
            return own // LONGEST_EPISODE * recipes.PATH_LIMIT
        return self.path_limit or own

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


@runtime_checkable
class KnowsEnv(Protocol):
    """A policy that keeps the environment that it was built for."""

    env_info: EnvInfo


def env_of(policy: object) -> EnvInfo | None:
    """The environment that a policy was built for, if it keeps a description of it."""
    info = policy.env_info if isinstance(policy, KnowsEnv) else None
    return info if isinstance(info, EnvInfo) else None


def path_limit(env: gym.Env) -> int:
    """The environment's time limit, or a bound that keeps an endless episode from hanging."""
    # A user's wrapper may join several of the episodes within it, so limits there do not count.
    outer = list(itertools.takewhile(lambda layer: not is_users(layer), layers(env)))
    own = next((x.max_steps for x in outer if isinstance(x, Grid | SafeLife)), LONGEST_EPISODE)
    return (_strictest(outer) or own) * episodes_in_one(env)


def time_limit(env: gym.Env) -> int | None:
    """That of its strictest `TimeLimit`."""
    return _strictest(layers(env))


def _strictest(among: Iterable[gym.Env]) -> int | None:
    limits = [e._max_episode_steps for e in among if isinstance(e, gym.wrappers.TimeLimit)]
    return min(limits, default=None)


def _spec(env: gym.Env) -> dict[str, Any] | None:
    spec = env.unwrapped.spec
    if spec is None:
        return None
    kwargs = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    if any(isinstance(layer, ImgWrapperEnv) and layer.renders for layer in layers(env)):
        kwargs["render_mode"] = "rgb_array"
    return {"id": spec.id, "kwargs": describe(kwargs), "max_episode_steps": time_limit(env)}


def _wrappers(env: gym.Env) -> list[tuple[Any, dict[str, Any] | None]]:
    wrappers: list[tuple[Any, dict[str, Any] | None]] = []
    is_normalised = False  # From there on, `raw` needs the classes.
    for layer in list(layers(env))[-2::-1]:
        if isinstance(layer, ADDED_BY_MAKE + RECORDERS):
            continue
        cls, arguments = type(layer), recorded_arguments(layer)
        is_normalised |= isinstance(layer, NormalizedEnv)
        if not cls.__module__.startswith("tfrl."):
            arguments = describe(arguments)
        is_stock = cls.__module__.startswith(("tfrl.", "gymnasium."))
        if isinstance(layer, _NORMALISERS) or (
            arguments is not None and (is_stock or is_normalised)
        ):
            wrappers.append((cls, arguments))
        else:
            wrappers.append((cls.__name__ if arguments is None else cls.__qualname__, arguments))
    return wrappers
