"""The environments in which a policy is scored."""

import contextlib
from collections.abc import Generator, Iterator

import gymnasium as gym
import numpy as np

from tfrl.envs import learned, raw, rendering
from tfrl.envs.blueprint import Blueprint
from tfrl.envs.info import EnvInfo
from tfrl.envs.layers import is_users, layers, without_recorders
from tfrl.envs.source import EnvSource
from tfrl.sampling import chance

_BATCH = 32  # Episodes that run side by side.


def batches(
    source: EnvSource, episodes: int, statistics: raw.Statistics, trained_in: EnvInfo | None
) -> Generator[list[gym.Env], None, None]:
    """Environments for one episode each, with their normalisers frozen at `statistics`.

    One that cannot be copied, or whose episodes depend on those before, plays them all in turn.
    """
    if episodes > 1 and _takes_turns(source, statistics):
        with _stage(source, statistics, trained_in) as env:
            yield from [[env]] * episodes
        return
    for done in range(0, episodes, _BATCH):
        with contextlib.ExitStack() as stack:
            count = min(_BATCH, episodes - done)
            yield [
                stack.enter_context(_stage(source, statistics, trained_in)) for _ in range(count)
            ]


@contextlib.contextmanager
def _stage(
    source: EnvSource, statistics: raw.Statistics, trained_in: EnvInfo | None
) -> Iterator[gym.Env]:
    """A copy opens no window, and replaces no film of training."""
    with source.opened() as env, raw.freezing(env, statistics):
        if not source.is_open:
            if trained_in is not None:
                learned.given(env, trained_in.learned, trained_in.unlearned)
            env = without_recorders(env)
            if env.render_mode == "human":
                rendering.set_mode(env, None)
        yield env


def _takes_turns(source: EnvSource, statistics: raw.Statistics) -> bool:
    """Whether a reset opens something, or moves on to another level or day whatever its seed."""
    if source.is_open:
        return True
    states: list[Blueprint | None] = []
    with _stage(source, statistics, None) as env:
        if not any(map(is_users, layers(env))):
            return False
        while len(states) < 2 and None not in states:
            with chance.Globals(np.random.SeedSequence(0)):
                env.reset(seed=0)
            states.append(Blueprint.of(env))
    return states[0] is None or not states[0].is_copy or states[0] is not states[-1]
