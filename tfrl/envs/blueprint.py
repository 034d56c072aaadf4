"""An environment, or the function that makes it, kept compressed and opened only on demand."""

import contextlib
import hashlib
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from tfrl.envs import make, rendering
from tfrl.errors import InputError
from tfrl.storage import codec, environments, simulators

# A controller and its models describe the same environment. They share one blueprint of it.
_by_contents: "weakref.WeakValueDictionary[bytes, Blueprint]" = weakref.WeakValueDictionary()


class Blueprint:
    """Makes environments. Loading one needs neither the simulator nor the user's code.

    Attributes:
        is_copy: whether `make` copies an environment. Otherwise it runs the user's constructor,
            which may open a device.
    """

    def __init__(self, data: bytes, is_copy: bool) -> None:
        self._data, self.is_copy = data, is_copy
        if codec.has_supplied_code():  # It is at hand only while `load` runs.
            with contextlib.suppress(InputError):
                self._data = zlib.compress(codec.dumps(self._opened(), _blank), 1)

    def __reduce__(self) -> tuple[type, tuple[bytes, bool]]:
        return Blueprint, (self._data, self.is_copy)

    @classmethod
    def of_pickle(cls, data: bytes, is_copy: bool = True) -> "Blueprint":
        """From what `codec.dumps` gave."""
        key = hashlib.sha256(data).digest()
        if (found := _by_contents.get(key)) is None or codec.has_supplied_code():
            found = _by_contents[key] = cls(zlib.compress(data, 1), is_copy)
        return found

    @classmethod
    def exact(cls, env: gym.Env) -> "Blueprint | None":
        """Of `env` as it is, also in mid-episode, if it can be pickled."""
        return cls._attempt(env, None, is_copy=True)

    @classmethod
    def of(cls, env: gym.Env) -> "Blueprint | None":
        """Of `env` from its next reset on: a copy, or else the id that it was made from."""
        return cls._attempt(env, _blank, is_copy=True) or cls._attempt(env, make.reduce_to_id)

    @classmethod
    def of_function(cls, function: Callable[[], gym.Env]) -> "Blueprint | None":
        """Of a function that makes environments, if it can be pickled."""
        return cls._attempt(function, None)

    def make(self) -> gym.Env:
        """A new environment."""
        found = self._opened()
        return found if isinstance(found, gym.Env) else found()

    @classmethod
    def _attempt(
        cls, obj: object, special: codec.Reducer | None, is_copy: bool = False
    ) -> "Blueprint | None":
        try:
            data = codec.dumps(obj, special)
        except Exception:  # A user's object may raise anything.
            return None
        return cls.of_pickle(data, is_copy)

    def _opened(self) -> Any:
        rendering.prefer_osmesa()
        return codec.loads(zlib.decompress(self._data))


def _blank(obj: object) -> Any:
    return simulators.reduce_to_blank(obj, environments.without_sprites)
