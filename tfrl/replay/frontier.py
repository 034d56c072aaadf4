"""Bonus replay: novel transitions outlive the main buffer in a second one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.replay.buffer import Batch, Leaf
from tfrl.replay.kinds import BonusReplay
from tfrl.replay.ring import Field
from tfrl.replay.selectors import Uniform
from tfrl.replay.windows import Entries, WindowReplay


class FrontierReplay(WindowReplay):
    """Once the second buffer has entries, a draw has one of its batches after each main one.

    Those take one-step targets, since its entries do not follow each other. Their places are
    below 0.
    """

    def __init__(
        self, kind: BonusReplay, leaves: Sequence[Leaf], action: Field, *rest: Any
    ) -> None:
        super().__init__(leaves, action, *rest)
        self._threshold, counts = kind.threshold, self._counts
        self._frontier = WindowReplay(leaves, action, kind.capacity, 1, 1.0, Uniform(), counts)

    def extend(self, entries: Entries) -> None:
        super().extend(entries)
        if (novel := entries.novelties > self._threshold * self._counts.highest).any():
            self._frontier.extend(entries.picked(novel))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        main, places = super().sample(shape, rng)
        if not len(self._frontier):
            return main, places
        second, others = self._frontier.sample(shape, rng)
        return Batch._make(map(_by_turns, main, second)), _by_turns(places, -1 - others)

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        super().learned(places[places >= 0], errors[places >= 0])

    def successors(self, places: np.ndarray) -> list[np.ndarray]:
        if places.min() >= 0:
            return super().successors(places)
        return _by_turns(
            super().successors(places[::2]), self._frontier.successors(-1 - places[1::2])
        )

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"frontier": self._frontier}


def _by_turns(first: Any, second: Any) -> Any:
    if isinstance(first, list):
        return list(map(_by_turns, first, second))
    return np.stack([first, second], axis=1).reshape(-1, *first.shape[1:])
