"""The rows that a model keeps, and which of them are held out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfrl import memory

UNKNOWN = -1  # In `ended`: the row came without a `terminated` flag.
_OVERLAP = 0.1  # An episode follows earlier ones with which it shares this much of its rows.
_RECURRING = 0.75  # At most this many observations for each distinct row make data tabular.


class Dataset:
    """Rows that are split once, so that one that was trained on never counts as held out.

    A unit is what goes to one side as a whole: a row, or an episode.

    Args:
        sizes: the widths of an observation, of the inputs that begin with it, and of the targets.
        capacity: older rows make room for new ones beyond this many.
        ratio: the share of new units that is held out.

    Attributes:
        rows: `inputs`, `targets`, `held_out`, `ended`, and `first` where an episode begins.
        units: those that have been split so far.
        version: the calls of `add` so far.
    """

    def __init__(
        self, sizes: tuple[int, int, int], capacity: int | None, ratio: float, by_episode: bool
    ) -> None:
        self._obs_size, inputs, targets = sizes
        self._capacity, self._ratio, self._by_episode = capacity, ratio, by_episode
        self.rows: dict[str, np.ndarray] = {
            "inputs": np.empty((0, inputs)),
            "targets": np.empty((0, targets)),
            "first": np.empty(0, bool),
            "held_out": np.empty(0, bool),
            "ended": np.empty(0, np.int8),
        }
        self.units = self.version = 0
        self._dropped = np.empty(0, np.uint64)  # The keys of training rows that made room.

    def __len__(self) -> int:
        return len(self.rows["first"])

    def add(
        self,
        new: Mapping[str, np.ndarray],
        rng: np.random.Generator,
        is_fresh: bool,
        splits: bool = True,
    ) -> None:
        """Keep all of `new`, which has every column but `held_out`.

        Args:
            is_fresh: whether a unit that equals a kept one is a second sample. If not, it is that
                unit given again, and takes its place.
            splits: whether a share of the units that it has not seen is held out.
        """
        old = self.rows
        old_keys, keys = _keys(old), _keys(new)
        old_unit, unit = self._units_of(old), self._units_of(new)
        old_names, names = _numbered(_sums(old_keys, old_unit)), _numbered(_sums(keys, unit))
        again = np.isin(names, old_names[: 0 if is_fresh else None])
        held = again & np.isin(names, old_names[old_unit[old["held_out"]]])

        def draw(count: int) -> np.ndarray:
            return self._draw(count, rng) if splits else np.zeros(count, bool)

        if self._is_tabular(np.concatenate([old_keys, keys]), old, new):
            held[~again] = draw(int((~again).sum()))
            held = held[unit]
        else:
            held = self._sides(keys, unit, old_keys, draw)
        first = new["first"] | (self._by_episode & np.diff(held, prepend=held[:1]))

        stays = np.flatnonzero(~np.isin(old_names, names[again])[old_unit])
        excess = max(len(stays) + len(keys) - self._capacity, 0) if self._capacity else 0
        leaves, stays = stays[:excess], stays[excess:]
        count = len(stays) + len(keys)
        row_bytes = old["inputs"].itemsize * (old["inputs"].shape[1] + old["targets"].shape[1])
        memory.require(f"a store of {count:,} steps", count * row_bytes, "buffer_size")
        if len(leaves):
            self._dropped = np.union1d(self._dropped, old_keys[leaves[~old["held_out"][leaves]]])
        self.version += 1
        new = {**new, "held_out": held, "first": first}
        self.rows = {name: np.concatenate([old[name][stays], new[name]]) for name in old}

    def clear(self) -> None:
        """Forget every row."""
        self.rows = {k: np.empty(v[:0].shape, v.dtype.type) for k, v in self.rows.items()}
        self._dropped = np.empty(0, np.uint64)

    def get_state(self) -> dict[str, Any]:
        counts = {"units": self.units, "data_version": self.version}
        return {"data": dict(self.rows), "dropped": self._dropped, **counts}

    def set_state(self, state: Mapping[str, Any]) -> None:
        rows = {"ended": np.full(len(state["data"]["first"]), UNKNOWN), **state["data"]}
        self.rows = {name: np.array(rows[name], old.dtype) for name, old in self.rows.items()}
        self.units, self.version = state["units"], state.get("data_version", 0)
        self._dropped = np.array(state.get("dropped", ()), np.uint64)

    def _units_of(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each row's unit. The oldest episode may have lost its beginning."""
        places = np.arange(len(rows["first"]))
        return np.cumsum(rows["first"] & (places > 0)) if self._by_episode else places

    def _sides(
        self,
        keys: np.ndarray,
        unit: np.ndarray,
        old_keys: np.ndarray,
        draw: Callable[[int], np.ndarray],
    ) -> np.ndarray:
        """Flags for the new rows that are held out. Equal rows go to the same side.

        An episode that overlaps both sides is divided between them.
        """

        def among(others: np.ndarray) -> np.ndarray:
            found = np.isin(keys, others)
            return found & (np.bincount(unit, found) >= _OVERLAP * np.bincount(unit))[unit]

        old_held = self.rows["held_out"]
        trained = np.concatenate([old_keys[~old_held], self._dropped])
        was_held, was_trained = among(old_keys[old_held]), among(trained)
        held = np.bincount(unit, was_held) > np.bincount(unit, was_trained)
        unseen = np.bincount(unit, was_held | was_trained) == 0
        _, firsts, copies = np.unique(
            _sums(keys, unit)[unseen], return_index=True, return_inverse=True
        )
        held[unseen] = draw(len(firsts))[firsts.argsort().argsort()][copies]
        flags = held[unit] | was_held
        return flags & ~among(np.concatenate([trained, keys[~flags]]))

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        due = round((self.units + count) * self._ratio) - round(self.units * self._ratio)
        self.units += count
        return rng.permutation(count) < due

    def _is_tabular(self, keys: np.ndarray, *parts: Mapping[str, np.ndarray]) -> bool:
        """Whether a few observations recur, so that equal rows are separate samples.

        Holding out every copy of a row would then hide a part of the task for good.
        """
        obs = np.concatenate([_hash(part["inputs"][:, : self._obs_size]) for part in parts])
        return len(np.unique(obs)) <= _RECURRING * len(np.unique(keys))


def _keys(rows: Mapping[str, np.ndarray]) -> np.ndarray:
    """A number for each row's content. Targets are rounded, as they are in stored float32 rows."""
    with np.errstate(over="ignore"):
        return _hash(rows["inputs"]) + _mixed(_hash(rows["targets"].astype(np.float32)))


def _hash(rows: np.ndarray) -> np.ndarray:
    keys = np.ones(len(rows), np.uint64)
    for column in rows.T:
        keys = _mixed(keys + (column.astype(np.float64) + 0.0).view(np.uint64))  # -0 becomes 0.
    return keys


def _mixed(keys: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, in which each bit changes all others."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)


def _sums(keys: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A key for each unit."""
    return np.add.reduceat(keys, np.flatnonzero(np.diff(unit, prepend=-1)))


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Keys that tell the first copy of each from the second, and so on."""
    order = np.argsort(keys, kind="stable")
    copy = np.empty(len(keys), np.uint64)
    copy[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return keys + copy
