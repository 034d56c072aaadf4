"""Density models over rows of symbols, and the pseudo-counts that they imply.

A model keeps separate counts for each of several `groups`, such as actions.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.errors import InputError

# Those of a prediction gain of 10 and of 0.001.
FEWEST, MOST = 1 / math.expm1(10), 1 / math.expm1(0.001)
_MOST_NODES = 2**27  # Half a gigabyte of index.
_SYMBOLS_AT_ONCE = 2**16  # Bounds the memory of a query.


def pseudo_counts(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """From the log-densities of states before and after seeing them (Bellemare et al. 2016)."""
    gain = np.clip(after - before, 0, 20)
    counts = -np.expm1(after) / np.maximum(np.expm1(gain), 1e-300)
    return np.where(gain > 0, np.clip(counts, FEWEST, MOST), MOST)


class CountTable:
    """Exact counts. The density of a row seen `N` times in `n` is `N / (n + 1)`."""

    def __init__(self, groups: int) -> None:
        self._counts: list[dict[bytes, int]] = [{} for _ in range(groups)]
        self._totals = [0] * groups

    def query(self, symbols: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `[N]` log-densities of `[N, D]` rows, now and if each alone were learned."""
        pairs = zip(symbols, groups.tolist(), strict=True)
        found = [(self._counts[g].get(row.tobytes(), 0), self._totals[g]) for row, g in pairs]
        seen, total = np.transpose(found)
        return np.log(np.maximum(seen, 1e-9) / (total + 1)), np.log((seen + 1) / (total + 2))

    def learn(self, symbols: np.ndarray, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Count one row, and return what `query` gave before."""
        answer, key = self.query(symbols[None], np.array([group])), symbols.tobytes()
        self._counts[group][key] = self._counts[group].get(key, 0) + 1
        self._totals[group] += 1
        return answer

    def get_state(self) -> dict[str, Any]:
        return {"counts": [dict(counts) for counts in self._counts]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._counts = [dict(counts) for counts in state["counts"]]
        self._totals = [sum(counts.values()) for counts in self._counts]


class ContextTrees:
    """Context tree switching (Veness et al. 2012), with a tree for each place in a row.

    In a picture, a pixel's context is those to the left, above, above left and above right. In a
    vector it is the two entries before. Only the nodes that have been met take memory.

    Args:
        shape: `(H, W)` of a picture, or `(D,)`.
        levels: symbols lie below this.
    """

    def __init__(self, shape: tuple[int, ...], levels: int, groups: int) -> None:
        self._levels, size = levels, math.prod(shape)
        places = np.pad(np.arange(size).reshape(-1, shape[-1]), 2, constant_values=size)
        offsets = ((0, -1), (-1, 0), (-1, -1), (-1, 1)) if len(shape) == 2 else ((0, -1), (0, -2))
        # [depth, D] places. `size` stands for one outside, which holds 0.
        self._contexts = np.array(
            [np.roll(places, (-i, -j), (0, 1))[2:-2, 2:-2].ravel() for i, j in offsets]
        )
        nodes = sum(levels**depth for depth in range(len(offsets) + 1))
        if groups * size * nodes > _MOST_NODES:
            raise InputError(
                f"context trees for {size} symbols of {levels} levels and {groups} action(s) need "
                "too much memory: lower levels or picture_size, or use the density 'table'"
            )
        self._roots = nodes * np.arange(groups * size).reshape(groups, size)
        self._index = np.zeros(groups * size * nodes, np.int32)  # Row 0 is a node never met.
        self._counts, self._totals = np.zeros((1, levels)), np.zeros(1)
        self._weights, self._used = np.full(1, 0.5), 1

    def query(self, symbols: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `[N]` log-densities of `[N, D]` rows, now and if each alone were learned."""
        step = max(_SYMBOLS_AT_ONCE // symbols.shape[1], 1)
        parts = [(symbols[i : i + step], groups[i : i + step]) for i in range(0, len(groups), step)]
        found = [self._step(self._index.take(self._paths(*part)), part[0])[0] for part in parts]
        before, after = np.concatenate(found, axis=1)
        return before, after

    def learn(self, symbols: np.ndarray, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Learn one row, and return what `query` gave before."""
        paths = self._paths(symbols[None], np.array([group]))
        if not (nodes := self._index.take(paths)).all():
            self._allocate(paths[nodes == 0])
            nodes = self._index.take(paths)
        (before, after), self._weights[nodes[:-1]] = self._step(nodes, symbols[None])
        self._counts.reshape(-1)[nodes * self._levels + symbols] += 1
        self._totals[nodes] += 1
        return before, after

    def get_state(self) -> dict[str, Any]:
        paths = np.flatnonzero(self._index)
        nodes = self._index[paths]
        return {"paths": paths, "counts": self._counts[nodes], "weights": self._weights[nodes]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._index, self._used = np.zeros_like(self._index), len(state["paths"]) + 1
        self._index[state["paths"]] = np.arange(1, self._used)
        self._counts = np.concatenate([np.zeros((1, self._levels)), state["counts"]])
        self._totals, self._weights = self._counts.sum(axis=1), np.append(0.5, state["weights"])

    def _paths(self, symbols: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """`[depth + 1, N, D]` entries of the index, from the roots down."""
        padded = np.zeros((len(symbols), symbols.shape[1] + 1), np.intp)
        padded[:, :-1] = symbols
        nodes = np.zeros((len(self._contexts) + 1, *symbols.shape), np.intp)
        for depth, context in enumerate(self._contexts):
            nodes[depth + 1] = nodes[depth] * self._levels + padded.take(context, axis=1) + 1
        return nodes + self._roots[groups]

    def _step(self, nodes: np.ndarray, symbols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `[2, N]` log-densities before and after learning, and the weights after."""
        seen = self._counts.take(nodes * self._levels + symbols) + 1 / self._levels
        totals, weights = self._totals.take(nodes) + 1, self._weights.take(nodes[:-1])
        estimates = seen / totals
        mixed = _mixtures(estimates, weights)
        stay, switch = weights * estimates[:-1] / mixed[:-1], 1 / (totals[0] + 1)
        weights = stay + switch * (1 - 2 * stay)
        after = _mixtures((seen + 1) / (totals + 1), weights)
        return np.log([mixed[0], after[0]]).sum(axis=2), weights

    def _allocate(self, paths: np.ndarray) -> None:
        self._index[paths] = np.arange(self._used, self._used + len(paths))
        self._used += len(paths)
        if self._used > len(self._totals):
            self._counts = np.pad(self._counts, [(0, self._used), (0, 0)])
            self._totals = np.pad(self._totals, (0, self._used))
            self._weights = np.pad(self._weights, (0, self._used), constant_values=0.5)


def _mixtures(estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The probability at each depth, which mixes its own estimate with all deeper ones."""
    mixed = estimates.copy()
    for depth in reversed(range(len(weights))):
        mixed[depth] = mixed[depth + 1] + weights[depth] * (estimates[depth] - mixed[depth + 1])
    return mixed
