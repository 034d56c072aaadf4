"""The differentiable neural dictionary of episodic control (Pritzel et al. 2017)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.losses.value import KERNEL_OFFSET
from tfrl.storage import chunks

_GROUP = 32  # Keys that the search first judges together, by the nearest of them.
_SCORES_AT_ONCE = 2**22


class Dictionary:
    """Values under `[size]` keys. When full, it drops the entry least recently read or written.

    Args:
        prior: the weight of a value of 0 in each read, so that far keys count for little.
    """

    def __init__(self, capacity: int, size: int, neighbours: int, prior: float = 0.0) -> None:
        self._capacity, self._neighbours, self._prior = capacity, neighbours, prior
        self._slots: dict[bytes, int] = {}
        self._names: list[bytes] = []
        self._clock = 0
        # A column is a key and then its squared length, which is huge where there is no key.
        self._keys = np.zeros((size + 1, 0), np.float32)
        self._values: np.ndarray = np.zeros(0, np.float32)
        self._used: np.ndarray = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._names)

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The slots of the keys that are nearest to `[B, size]` queries, in no order. It is exact.

        The p nearest keys lie in the p groups whose own nearest is best, so only those are sorted.
        """
        count, groups = min(self._neighbours, len(self)), -(-len(self) // _GROUP)
        if count == len(self):
            return np.tile(np.arange(count), (len(queries), 1))
        if len(queries) > (most := max(_SCORES_AT_ONCE // len(self), 1)):
            return np.concatenate([self.nearest(q) for q in np.split(queries, [most])])
        probes = np.ones((len(queries), len(self._keys)), np.float32)
        probes[:, :-1] = -2 * queries
        scores = probes @ self._keys[:, : groups * _GROUP]  # Distances, less the query's length.
        if groups <= 2 * count:
            return _lowest(scores, count)
        best = _lowest(scores.reshape(-1, _GROUP, groups).min(axis=1), count)
        slots = (best[:, None] + groups * np.arange(_GROUP)[:, None]).reshape(len(queries), -1)
        rows = np.arange(len(queries))[:, None]
        return slots[rows, _lowest(scores[rows, slots], count)]

    def neighbours(self, queries: np.ndarray, touch: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The `[B, p, size]` nearest keys and their `[B, p]` values. `touch` counts it as a use."""
        slots = self.nearest(queries)
        if touch:
            self._touch(slots)
        return self._keys[:-1].T[slots], self._values[slots]

    def read(self, queries: np.ndarray, touch: bool = False) -> np.ndarray:
        """`[B]` means of the nearest values, weighted by closeness; 0 while there are none."""
        if not self._names:
            return np.zeros(len(queries), np.float32)
        keys, values = self.neighbours(queries, touch)
        closeness = 1 / (np.square(keys - queries[:, None]).sum(axis=2) + KERNEL_OFFSET)
        return (closeness * values).sum(axis=1) / (closeness.sum(axis=1) + self._prior)

    def write(self, name: bytes, key: np.ndarray, value: float, rate: float) -> None:
        """Add an entry, or move the value of the one with that `name` by `rate` of the way.

        A state is known by a name, because its key drifts as the embedding learns.
        """
        if (slot := self._slots.get(name)) is not None:
            value = self._values[slot] + rate * (value - self._values[slot])
        elif len(self) == self._capacity:
            slot = int(self._used[: len(self)].argmin())
            del self._slots[self._names[slot]]
            self._names[slot] = name
        else:
            slot = len(self)
            self._names.append(name)
            self._make_room()
        self._slots[name], self._values[slot] = slot, value
        self._keys[:-1, slot], self._keys[-1, slot] = key, np.square(key).sum()
        self._touch(slot)

    def get_state(self) -> dict[str, Any]:
        columns = {"keys": self._keys.T, "values": self._values, "used": self._used}
        pieces = {name: chunks.split(column[: len(self)]) for name, column in columns.items()}
        return pieces | {"names": list(self._names), "clock": self._clock}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._keys = np.ascontiguousarray(chunks.join(state["keys"]).T)
        self._values, self._used = chunks.join(state["values"]), chunks.join(state["used"])
        self._names, self._clock = list(state["names"]), state["clock"]
        self._slots = {name: slot for slot, name in enumerate(self._names)}
        self._make_room()

    def _touch(self, slots: np.ndarray | int) -> None:
        self._clock += 1
        self._used[slots] = self._clock

    def _make_room(self) -> None:
        """For the entries and the rest of their last group."""
        held = len(self._values)
        if held < -(-len(self) // _GROUP) * _GROUP:
            more = min(2 * len(self), self._capacity) + _GROUP - held
            self._keys = np.pad(self._keys, [(0, 0), (0, more)])
            self._keys[-1, held:] = np.finfo(np.float32).max
            self._values, self._used = (np.pad(x, (0, more)) for x in (self._values, self._used))


def _lowest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(scores, count - 1, axis=1)[:, :count]
