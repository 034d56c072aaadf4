"""Building the replay that an agent's settings and parts ask for."""

from collections.abc import Callable, Sequence

import numpy as np

from tfrl.agents.core.settings import EpsilonSettings, ReplaySettings
from tfrl.envs.observations import Leaf, as_given
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.replay.buffer import Replay, Store
from tfrl.replay.frontier import FrontierReplay
from tfrl.replay.kinds import BonusReplay, Function, RankedReplay, ReplayKind, SetReplay
from tfrl.replay.ranked import Ranked, RankedWindows
from tfrl.replay.selectors import Prioritized, Uniform
from tfrl.replay.sets import KeyedReplay
from tfrl.replay.windows import WindowReplay
from tfrl.replay.writers import NStepWriter
from tfrl.rewards.bonuses import CountBonus
from tfrl.rewards.counts import Counts


def build(
    kind: ReplayKind | None,
    config: ReplaySettings,
    leaves: Sequence[Leaf],
    actions: UnitActions,
    counts: Counts | None = None,
    needs_windows: bool = False,
) -> Store:
    """The default one, or that of `kind`."""
    _require_fitting(kind, config, actions, counts.config if counts else None)
    layout, selector = (leaves, actions.layout, config.buffer_size), Uniform()
    if config.prioritized:
        shaping = (config.priority_alpha, config.priority_beta, config.priority_beta_steps)
        selector = Prioritized(config.buffer_size, *shaping)
    horizon = (config.n_step, config.discount)
    if isinstance(kind, SetReplay):
        beta = counts.config.beta if counts else 0.0
        namer = _namer(kind.key, leaves)
        return KeyedReplay(*layout, NStepWriter(*horizon), beta, kind.per_key, namer)
    if isinstance(kind, RankedReplay):
        selector = Ranked(kind.alpha, kind.importance_weights)
        return RankedWindows(kind, *layout, *horizon, selector, counts)
    if isinstance(kind, BonusReplay):
        return FrontierReplay(kind, *layout, *horizon, selector, counts)
    if counts or needs_windows:
        return WindowReplay(*layout, *horizon, selector, counts)
    return Replay(*layout, NStepWriter(*horizon), selector)


def _require_fitting(
    kind: ReplayKind | None, config: ReplaySettings, actions: UnitActions, bonus: CountBonus | None
) -> None:
    name, ranked = type(kind).__name__, kind if isinstance(kind, RankedReplay) else None
    if config.prioritized and isinstance(kind, RankedReplay | SetReplay):
        raise InputError(f"a {name} draws in its own way: turn prioritized off")
    reads_counts = ranked and (ranked.by == "density" or ranked.count_td_scaler)
    if bonus is None and (reads_counts or isinstance(kind, BonusReplay)):
        raise InputError(f"this {name} needs counts: give bonus=tfrl.CountBonus() too")
    if ranked and ranked.negative_td_scaler != 1 and not isinstance(config, EpsilonSettings):
        raise InputError("only a DQN's errors have a sign: leave negative_td_scaler at 1")
    if isinstance(kind, SetReplay):
        if not actions.discrete:
            raise InputError("a SetReplay needs Discrete actions, which repeat: leave it out")
        if bonus and bonus.stale_limit is not None:
            raise InputError("a SetReplay sums bonuses as it stores them: leave stale_limit out")


def _namer(key: Function, leaves: Sequence[Leaf]) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
    def name(arrays: list[np.ndarray]) -> list[np.ndarray]:
        if key is None:
            return arrays
        given = key(as_given(leaves, arrays))
        if (found := np.asarray(given)).dtype == object:  # Its bytes would be addresses.
            raise InputError(f"key must give numbers or a string, got {given!r}")
        return [found]

    return name
