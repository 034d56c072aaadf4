"""What a replay knows about the way to one state."""

from collections.abc import Callable

import numpy as np

from tfrl.replay.buffer import Batch
from tfrl.replay.windows import WindowReplay

_DISCOUNT = 0.95
_MOST_SWEEPS = 1000  # And so the longest way.
_AT_ONCE = 1024

Symbols = Callable[[list[np.ndarray]], np.ndarray]


class Routes:
    """Action values for the task in which the step onto `goal` pays 1, and ends the episode.

    They come from value iteration over the replay's distinct states. A network that bootstraps
    from itself cannot keep neighbouring values apart along a way of dozens of steps.

    Args:
        symbols: maps the leaves of `N` observations to `[N, D]` symbols, which name their states.
        goal: `[D]` symbols.

    Attributes:
        values: `[states, actions]`. An action that was never tried is worth 0.
        states: that of each place in the replay.
    """

    def __init__(
        self, replay: WindowReplay, symbols: Symbols, goal: np.ndarray, actions: int
    ) -> None:
        self._replay, places = replay, np.arange(len(replay))
        numbers = {goal.tobytes(): 0}
        self.states, after = (_numbered(replay, s, symbols, numbers) for s in ("obs", "next_obs"))
        pairs = self.states * actions + replay.column("actions", places)
        tries = np.bincount(pairs, minlength=len(numbers) * actions)
        carried = _DISCOUNT * (replay.column("discounts", places) > 0)
        best = np.zeros(len(numbers))
        for _ in range(_MOST_SWEEPS):
            targets = np.where(after == 0, 1, carried * best[after])
            sums = np.bincount(pairs, targets, len(tries))
            self.values = (sums / np.maximum(tries, 1)).reshape(-1, actions)
            before, best = best, self.values.max(axis=1)
            if np.allclose(before, best, rtol=1e-3, atol=0):
                break
        self._sums = np.cumsum((best > 0)[self.states] / np.bincount(self.states)[self.states])

    @property
    def exist(self) -> bool:
        """Whether any step lands on the goal."""
        return bool(self._sums[-1])

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Batch:
        """Any action in a state that has a route, with all such states alike.

        Its reward is the whole target: 1 for the best action, and about 1 / e of that for each step
        that it loses. The order of the actions is thus as plain far from the goal as near it.
        """
        places = np.searchsorted(self._sums, self._sums[-1] * rng.random(shape), "right")
        states, actions = self.states[places], rng.integers(self.values.shape[1], size=shape)
        shares = self.values[states, actions] / self.values[states].max(axis=-1)
        obs, ones = self._replay.observations("obs", places), np.ones(shape, np.float32)
        return Batch(obs, actions, shares ** (1 / (1 - _DISCOUNT)), obs, 0 * ones, ones)


def _numbered(
    replay: WindowReplay, side: str, symbols: Symbols, numbers: dict[bytes, int]
) -> np.ndarray:
    """The state on one side of each entry. New ones are added to `numbers`."""
    some, which = replay.distinct(side, np.arange(len(replay)), False)
    pieces = np.array_split(some, -(-len(some) // _AT_ONCE))
    rows = (row for piece in pieces for row in symbols(replay.observations(side, piece)))
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])[which]
