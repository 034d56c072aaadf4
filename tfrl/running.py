"""Statistics of everything seen so far."""

import numpy as np


class Moments:
    """The mean and variance of arrays of one shape. Before any arrive, they are 0 and 1.

    Attributes:
        params: all that it holds, in arrays that change in place.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count, self.mean, self.variance = np.zeros(()), np.zeros(shape), np.ones(shape)
        self.params = {"count": self.count, "mean": self.mean, "variance": self.variance}

    def add(self, rows: np.ndarray) -> None:
        """Take `[N, ...]` more."""
        self.count += len(rows)
        share, gap = len(rows) / self.count, rows.mean(axis=0, dtype=float) - self.mean
        self.variance *= 1 - share
        self.variance += share * (rows.var(axis=0, dtype=float) + (1 - share) * gap**2)
        self.mean += share * gap

    @property
    def deviation(self) -> np.ndarray:
        """1 where nothing has varied."""
        return np.where(self.variance > 1e-12, np.sqrt(self.variance), 1.0)
