"""The random numbers that an environment draws past the seed of its `reset`."""

import contextlib
import copy
import random
import types
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.layers import layers, parts
from tfrl.storage import bytecode

# These draw from `np_random` alone, and take no function of the user's.
_ORDERLY = ("gymnasium.envs.", "gymnasium.wrappers.common", "tfrl.", "shimmy.", "ale_py.")
_numpy: Any = np.random  # Its stubs lack the functions that swap the global generator.
_GLOBAL = (_numpy.normal.__self__, vars(random)["seed"].__self__)
_Generators = tuple[np.random.BitGenerator, tuple[Any, ...]]


def reseed(env: gym.Env, seeds: np.random.SeedSequence) -> None:
    """Give each generator that `env` holds a state of its own. Copies would share theirs."""
    for part in _generators(env):
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(*seeds.spawn(1)).state
        elif isinstance(part, np.random.RandomState):
            if part.get_state(legacy=False)["bit_generator"] == "MT19937":
                part.seed(seeds.spawn(1)[0].generate_state(4))
        else:
            part.seed(seeds.spawn(1)[0].generate_state(4).tobytes())


@contextlib.contextmanager
def spared(env: gym.Env) -> Iterator[None]:
    """Undo what `env` draws within the block, from its own generators or the global ones."""
    before = [(part, copy.deepcopy(part)) for part in _generators(env)]
    with Globals(np.random.SeedSequence(0)):
        yield
    for part, kept in before:
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = kept.bit_generator.state
        else:
            part.__setstate__(kept.__getstate__())


def _generators(env: gym.Env) -> list[Any]:
    spaces = (env.unwrapped.observation_space, env.unwrapped.action_space)
    # Gymnasium makes these on first use, from the system's entropy.
    found: list[object] = [holder.np_random for holder in (env.unwrapped, *spaces)]
    for part in parts(env):
        found.append(part)
        if isinstance(part, types.FunctionType):
            found += bytecode.enclosed(part).values()
        elif isinstance(part, types.MethodType | types.BuiltinMethodType):
            found.append(part.__self__)
    kinds = (np.random.Generator, np.random.RandomState, random.Random)
    own = {
        id(x): x for x in found if isinstance(x, kinds) and not isinstance(x, random.SystemRandom)
    }
    return [x for x in own.values() if not any(x is shared for shared in _GLOBAL)]


class Globals:
    """One copy's own `np.random` and `random`, which stand in for the process's inside `with`.

    Its episodes thus depend neither on its neighbours nor on the process that holds it.

    Attributes:
        is_needed: whether to stand in at all. That takes longer than the step of a small task.
    """

    def __init__(self, seeds: np.random.SeedSequence) -> None:
        python = random.Random(seeds.generate_state(4).tobytes())
        self._others: _Generators = np.random.MT19937(*seeds.spawn(1)), python.getstate()
        self.is_needed = True

    def __enter__(self) -> None:
        if self.is_needed:
            numpy, python = self._others
            self._others = _numpy.get_bit_generator(), random.getstate()
            _numpy.set_bit_generator(numpy)
            random.setstate(python)

    def __exit__(self, *_: object) -> None:
        self.__enter__()

    def get_state(self) -> tuple[Any, ...] | None:
        """Outside `with`, the state of the copy's generators."""
        return (self._others[0].state, self._others[1]) if self.is_needed else None

    def set_state(self, state: tuple[Any, ...] | None) -> None:
        if state is not None:
            self._others[0].state = state[0]
            self._others = self._others[0], state[1]


def may_use_globals(env: gym.Env) -> bool:
    """Whether any layer is code that tfrl does not know."""
    nested = (part for part in parts(env) if isinstance(part, gym.Env))
    return not all(type(x).__module__.startswith(_ORDERLY) for x in (*layers(env), *nested))


def process_state() -> tuple[Any, ...]:
    """That of the process's own two generators, which a user's agent or hook may draw from."""
    return _numpy.get_bit_generator().state, random.getstate()


def set_process_state(state: tuple[Any, ...]) -> None:
    """Adopt the result of `process_state`."""
    numpy = getattr(np.random, state[0]["bit_generator"])()
    numpy.state = state[0]
    _numpy.set_bit_generator(numpy)
    random.setstate(state[1])
