"""Where a sampler gets its environments: copies, or the one that is open."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym

from tfrl.envs import learned, make, recipes, rendering
from tfrl.envs.blueprint import Blueprint
from tfrl.envs.info import EnvInfo, path_limit
from tfrl.errors import InputError
from tfrl.serializable import Serializable

EnvLike = gym.Env | str | Callable[[], gym.Env]


class EnvSource(Serializable):
    """Makes environments by calling `factory`, or else from the blueprint in `info`.

    One that cannot be copied may be a device. It is handed out itself, before any other is made.

    Attributes:
        info: the spaces and spec of the environments.
        path_limit: the steps after which their episodes end at the latest.
        is_lent: whether it only lends environments, for one episode each.
    """

    def __init__(
        self, info: EnvInfo, path_limit: int, factory: Callable[[], gym.Env] | None
    ) -> None:
        self.quick_init(locals())
        self.info, self.path_limit, self._factory = info, path_limit, factory
        self._registered: gym.envs.registration.EnvSpec | None = None
        self._open: list[gym.Env] = []
        self._owns_them = self.is_lent = False

    @classmethod
    def of(cls, env: "EnvLike | EnvSource") -> "EnvSource":
        """A source for an environment, an id, or a function that makes one. Close it after use."""
        if isinstance(env, EnvSource):
            return env
        factory = env if callable(env) and not isinstance(env, gym.Env) else None
        first: Any = factory() if factory else make.make(env) if isinstance(env, str) else env
        info = EnvInfo.of(first)
        if info.blueprint and info.blueprint.is_copy and not _opens(info.blueprint):
            info.blueprint = None
        portable = factory and Blueprint.of_function(factory)
        source = cls(info, path_limit(first), factory if portable else None)
        source._factory, source._registered = factory, make.registered(first) if portable else None
        source._open, source._owns_them = [first], first is not env
        if info.blueprint and info.blueprint.is_copy:
            source.close()
            source._open = []
        elif factory:
            info.blueprint = portable
        return source

    @property
    def is_open(self) -> bool:
        """Whether it holds an environment that cannot be copied."""
        return bool(self._open)

    def lending(self, envs: Sequence[gym.Env]) -> "EnvSource":
        """A source that hands out `envs`, which are like its own, and never closes them."""
        source = EnvSource(self.info, self.path_limit, None)
        source._open, source.is_lent = list(envs), True
        return source

    def others(self) -> "EnvSource":
        """A source that makes new environments, and never hands out the open one."""
        return EnvSource(self.info, self.path_limit, self._factory)

    def require(self, count: int, elsewhere: bool) -> None:
        """Refuse what would take copies that cannot be made, or that cannot reach a worker."""
        travels = self._init_args["factory"] is not None or self.info.blueprint is not None
        if not travels and (elsewhere or (count > len(self._open) and not self._factory)):
            raise InputError(
                "the environment cannot be pickled, so it is used as it is: run one copy of it, in "
                "this process. For more, pass a function that makes one, or its id"
            )

    def make(self) -> gym.Env:
        """A new environment."""
        if self._factory is None:
            return self.info.make()
        try:
            env = self._factory()
        except gym.error.UnregisteredEnv:
            if (spec := self._registered) is None:
                raise
            gym.registry[spec.id] = spec  # The user's script registered it in its own process.
            env = self._factory()
        return learned.given(env, self.info.learned)

    def held(self, index: int) -> gym.Env | None:
        """The open environment that serves as copy `index`, if any. Leave it open."""
        return self._open[index] if index < len(self._open) else None

    def inspected(self) -> gym.Env:
        """One to look at. It is never closed, which could end what it shares with the others."""
        return self._open[0] if self._open else self.info.make()

    @contextlib.contextmanager
    def opened(self) -> Iterator[gym.Env]:
        """The open environment, or else a copy for the length of the block."""
        if self._open:
            yield self._open[0]
        else:
            with rendering.closing(self.make()) as env:
                yield env

    def close(self) -> None:
        """Close an environment that it opened itself."""
        while self._owns_them and self._open:
            rendering.close(self._open.pop())

    def get_state(self) -> dict[str, Any]:
        return {"registered": self._registered}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._registered = state.get("registered", self._registered)
        if state.get("original") is not None:  # Some files hold the pickle here.
            self.info.blueprint = Blueprint.of_pickle(state["original"])
        if self.info.spec and recipes.is_recipe(self.info.spec):
            self._registered = gym.envs.registration.EnvSpec(**self.info.spec)


def _opens(blueprint: Blueprint) -> bool:
    try:
        blueprint.make()
    except Exception:  # Some objects pickle, and then fail to load.
        return False
    return True
