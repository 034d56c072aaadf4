"""Episodes as films: each frame is stored once, as `uint8`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfrl.types import Episode


class Clips(NamedTuple):
    """B stretches of K steps, each after a history of T frames. Frames run from old to new."""

    frames: np.ndarray  # [B, T + K, H, W, C]
    actions: np.ndarray  # [B, K, ...]
    rewards: np.ndarray  # [B, K]
    real: np.ndarray  # [B, K]: False after the end of the episode.


class Films:
    """Whole episodes, to draw clips from.

    Attributes:
        episodes: dicts of `frames` `[T + 1, H, W, C]`, `actions`, `rewards` and `terminated`.
    """

    def __init__(self) -> None:
        self.episodes: list[Episode] = []

    def clips(
        self, count: int, history: int, steps: int, rng: np.random.Generator
    ) -> Iterator[Clips]:
        """Endless batches that begin at uniformly drawn steps. None crosses a reset.

        Before the start of an episode its first frame is repeated, and after the end its last.
        """
        lengths = [len(episode["rewards"]) for episode in self.episodes]
        ends = np.cumsum(lengths)
        while True:
            rows = []
            for place in rng.integers(ends[-1], size=count):
                index = np.searchsorted(ends, place, side="right")
                episode, length = self.episodes[index], lengths[index]
                start = place - (ends[index] - length)
                ahead = start + np.arange(steps)
                shown = np.clip(start + np.arange(1 - history, steps + 1), 0, length)
                taken = np.minimum(ahead, length - 1)
                columns = (episode[name][taken] for name in ("actions", "rewards"))
                rows.append((episode["frames"][shown], *columns, ahead < length))
            yield Clips(*map(np.stack, zip(*rows, strict=True)))
