"""Prioritised replay by rank (Schaul et al. 2016)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.replay.kinds import RankedReplay
from tfrl.replay.selectors import Uniform
from tfrl.replay.windows import WindowReplay
from tfrl.storage import chunks


class Ranked(Uniform):
    """In proportion to `rank ** -alpha`, where the highest priority has rank 1.

    A row that has no priority yet ranks above all that have. If `weighted`, a row's weight is the
    lowest probability of all, divided by its own.
    """

    def __init__(self, alpha: float, weighted: bool) -> None:
        self._alpha, self._weighted = alpha, weighted
        self._priorities, self._order = np.zeros(0), np.zeros(0, np.int64)
        self._sums = np.zeros(0)  # Of `rank ** -alpha`, up to each rank.

    def added(self, places: np.ndarray) -> None:
        if (needed := int(places.max()) + 1) > len(self._priorities):
            self._priorities = np.pad(self._priorities, (0, needed))
        self._priorities[places] = np.inf

    def draw(
        self, size: int, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        # From the last order, because sorting what is nearly sorted takes linear time.
        order = np.append(np.arange(size - 1, len(self._order) - 1, -1), self._order)
        self._order = order[np.argsort(-self._priorities[order], kind="stable")]
        if len(self._sums) < size:
            self._sums = np.cumsum(np.arange(1.0, 2 * size + 1) ** -self._alpha)
        shares = (np.arange(shape[-1]) + rng.random(shape)) / shape[-1]
        ranks = np.searchsorted(self._sums[: size - 1], shares * self._sums[size - 1], "right")
        weights = ((ranks + 1) / size) ** (self._alpha * self._weighted)
        return self._order[ranks], weights.astype(np.float32)

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        """Take `errors` as the priorities, whatever their sign."""
        self._priorities[places] = errors

    def get_state(self) -> dict[str, Any]:
        return {"priorities": chunks.split(self._priorities), "order": chunks.split(self._order)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._priorities, self._order = (chunks.join(state[k]) for k in ("priorities", "order"))


class RankedWindows(WindowReplay):
    """Turns errors into priorities as a `RankedReplay` says."""

    def __init__(self, kind: RankedReplay, *rest: Any) -> None:
        super().__init__(*rest)
        self._kind = kind

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        kind, places, errors = self._kind, places.ravel(), errors.ravel()
        if kind.by == "density":
            self.selector.learned(places, -self._asked(self._counts.log_density, places))
            return
        sizes = np.maximum(errors, -kind.negative_td_scaler * errors)
        if kind.count_td_scaler:
            window, factors = self.windows(places)
            novelty = (factors * self.column("novelties", window)).sum(axis=0)
            sizes = np.maximum(sizes - kind.count_td_scaler * self._counts.config.beta * novelty, 0)
        self.selector.learned(places, sizes)
