"""Which rows of a replay to learn from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl import memory, schedules
from tfrl.storage import chunks

_FLOOR = 1e-6  # Keeps a row whose error is zero within reach.


class Uniform:
    """Every row alike."""

    def added(self, places: np.ndarray) -> None:
        """Take note of new rows."""

    def draw(
        self, size: int, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Places below `size`, and their importance weights. The last axis is one batch."""
        places = (size * rng.random(shape)).astype(np.intp)  # Quicker than `integers`.
        return places, np.ones(shape, np.float32)

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        """Take note of the rows' latest errors."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """There is none."""


class Prioritized(Uniform):
    """In proportion to `|error| ** alpha` (Schaul et al. 2016). A new row gets the highest yet.

    A weight is `probability ** -beta`, divided by the largest in its batch. `beta` rises to 1
    over the first `beta_steps` rows that are added.
    """

    def __init__(self, capacity: int, alpha: float, beta: float, beta_steps: int) -> None:
        self._alpha, self._beta, self._beta_steps = alpha, beta, beta_steps
        self._depth = max(capacity - 1, 1).bit_length()
        self._first_leaf = 2**self._depth
        memory.require("the priorities", 16 * self._first_leaf, "buffer_size")
        self._sums = np.zeros(2 * self._first_leaf)  # Node i is the sum of nodes 2i and 2i + 1.
        self._highest, self._added = 1.0, 0

    def added(self, places: np.ndarray) -> None:
        self._added += len(places)
        self._assign(places, self._highest)

    def draw(
        self, size: int, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rest = (np.arange(shape[-1]) + rng.random(shape)) * (self._sums[1] / shape[-1])
        nodes = np.ones(shape, np.int64)
        for _ in range(self._depth):
            left = self._sums[2 * nodes]
            right = rest >= left
            nodes, rest = 2 * nodes + right, rest - left * right
        places = np.minimum(nodes - self._first_leaf, size - 1)  # Rounding may pass the last row.
        priorities = self._sums[places + self._first_leaf]
        beta = schedules.linear(self._beta, 1.0, self._beta_steps, self._added)
        weights = (priorities.min(axis=-1, keepdims=True) / priorities) ** beta
        return places, weights.astype(np.float32)

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.abs(errors, dtype=np.float64).ravel() + _FLOOR) ** self._alpha
        self._highest = max(self._highest, float(priorities.max()))
        self._assign(places.ravel(), priorities)

    def get_state(self) -> dict[str, Any]:
        priorities = chunks.split(self._sums[self._first_leaf :][: self._added])
        return {"priorities": priorities, "highest": self._highest, "added": self._added}

    def set_state(self, state: Mapping[str, Any]) -> None:
        priorities = chunks.join(state["priorities"])
        self._sums[:] = 0
        self._assign(np.arange(len(priorities)), priorities)
        self._highest, self._added = state["highest"], state["added"]

    def _assign(self, places: np.ndarray, priorities: np.ndarray | float) -> None:
        """Sums are made anew, not adjusted, so they depend on the priorities alone."""
        nodes = places + self._first_leaf
        self._sums[nodes] = priorities
        for _ in range(self._depth):
            nodes = nodes >> 1
            self._sums[nodes] = self._sums[2 * nodes] + self._sums[2 * nodes + 1]
