"""Independent copies of an environment."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym

from tfrl.envs.info import EnvInfo, numbers_of, path_limit
from tfrl.envs.make import make
from tfrl.envs.wrappers import layers
from tfrl.errors import InputError, brief
from tfrl.serializable import Serializable
from tfrl.storage import codec

EnvLike = gym.Env | str | Callable[[], gym.Env]


class EnvSource(Serializable):
    """Makes copies: by calling `factory`, or else from a pickled original.

    Attributes:
        info: the spaces and spec of the copies.
        path_limit: the steps after which their episodes end at the latest.
    """

    def __init__(self, info: EnvInfo, path_limit: int, factory: Callable[[], Any] | None) -> None:
        self.quick_init(locals())
        self.info, self.path_limit, self._factory = info, path_limit, factory
        self._original: bytes | None = None

    @classmethod
    def of(cls, env: "EnvLike | EnvSource") -> "EnvSource":
        """A source for an environment, an id, or a function that makes environments."""
        if isinstance(env, EnvSource):
            return env
        if isinstance(env, str):
            with contextlib.closing(make(env)) as made:
                return cls.of(made)
        if callable(env) and not isinstance(env, gym.Env):
            with contextlib.closing(env()) as made:
                return cls(EnvInfo.of(made), path_limit(made), env)
        source = cls(EnvInfo.of(env), path_limit(env), None)
        try:
            source._original = codec.dumps(env)
        except Exception as error:
            if not source.info.can_make:
                raise InputError(
                    f"cannot copy the environment {env} ({brief(error)}): pass a function that "
                    "makes one in its place"
                ) from error
        return source

    def make(self) -> gym.Env:
        """A new copy."""
        if self._factory is None:
            return self.info.make() if self._original is None else codec.loads(self._original)
        try:
            return self._factory()
        except gym.error.UnregisteredEnv:
            if self.info.spec is None:
                raise
        gym.register(**self.info.spec)  # The user's script did so, but only in its own process.
        return self._factory()

    def fingerprint(self) -> dict[str, Any]:
        """The classes of a copy's layers, and the numbers that they hold after a seeded reset."""
        with contextlib.closing(self.make()) as env:
            env.reset(seed=0)
            recorder = gym.wrappers.RecordEpisodeStatistics  # It holds a clock time.
            kept = [layer for layer in layers(env) if not isinstance(layer, recorder)]
            numbers = {type(layer).__name__: numbers_of(layer) for layer in kept}
            return {"class": type(env.unwrapped).__name__} | numbers

    def get_state(self) -> dict[str, Any]:
        return {"original": self._original}

    def set_state(self, state: Mapping[str, Any]) -> None:
        # Opened now, while any code that the user supplied to `load` is at hand.
        original = state["original"]
        self._original = None if original is None else codec.dumps(codec.loads(original))
