"""The random numbers that an environment draws past the seed of its `reset`."""

import random
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.layers import layers, parts

# These draw from `np_random` alone, and take no function of the user's.
_ORDERLY = ("gymnasium.envs.", "gymnasium.wrappers.common", "tfrl.", "shimmy.", "ale_py.")
_numpy: Any = np.random  # Its stubs lack the functions that swap the global generator.
_Generators = tuple[np.random.BitGenerator, tuple[Any, ...]]


def reseed(env: gym.Env, seeds: np.random.SeedSequence) -> None:
    """Give each generator that `env` holds a state of its own. Copies would share theirs."""
    spaces = (env.unwrapped.observation_space, env.unwrapped.action_space)
    # Gymnasium makes these on first use, from the system's entropy.
    lazy = [holder.np_random for holder in (env.unwrapped, *spaces)]
    found = {id(part): part for part in (*lazy, *parts(env))}
    for part in found.values():
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(*seeds.spawn(1)).state
        elif isinstance(part, np.random.RandomState):
            if part.get_state(legacy=False)["bit_generator"] == "MT19937":
                part.seed(seeds.spawn(1)[0].generate_state(4))
        elif isinstance(part, random.Random):
            part.seed(seeds.spawn(1)[0].generate_state(4).tobytes())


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
