"""A columnar store that keeps the newest rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tfrl import memory
from tfrl.storage import chunks

Field = tuple[tuple[int, ...], DTypeLike]  # The shape and type of one row of a column.


class Ring:
    """Named columns of equal length. Memory is taken as rows arrive, up to `capacity` if set.

    Attributes:
        added: the rows so far. Row number `i` has the place `i % capacity`.
    """

    def __init__(self, fields: Mapping[str, Field], capacity: int | None):
        """`fields` gives each column's row shape and dtype."""
        self._columns = {
            name: np.empty((0, *shape), dtype) for name, (shape, dtype) in fields.items()
        }
        self.capacity = capacity or np.iinfo(np.int64).max
        self.added = 0
        self._row_bytes = sum(c.itemsize * math.prod(c.shape[1:]) for c in self._columns.values())

    def require_room(self, added: int) -> None:
        """Refuse to take `added` rows in all, if those that it would keep do not fit."""
        rows = int(min(added, self.capacity))
        memory.require(f"a store of {rows:,} steps", rows * self._row_bytes, "buffer_size")

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, **rows: np.ndarray) -> np.ndarray:
        """Append rows to every column, overwriting the oldest when full; return their places."""
        count = len(next(iter(rows.values())))
        kept = min(count, self.capacity)
        start = (self.added + count - kept) % self.capacity
        places = np.arange(start, start + kept)
        at: slice | np.ndarray = slice(start, start + kept)  # Quicker than `places`.
        if start + kept > self.capacity:
            at = places = places % self.capacity
        if (self.added + count) * self._row_bytes > memory.limit():  # Quicker than always asking.
            self.require_room(self.added + count)
        self.added += count
        size = len(self)
        for name, column in self._columns.items():
            if len(column) < size:
                grown = np.empty((min(2 * size, self.capacity), *column.shape[1:]), column.dtype)
                grown[: len(column)] = column
                column = self._columns[name] = grown
            column[at] = rows[name] if kept == count else rows[name][count - kept :]
        return places

    def put(self, place: int, **row: np.ndarray) -> int:
        """Overwrite one row, and return its place."""
        for name, column in self._columns.items():
            column[place : place + 1] = row[name]
        return place

    def rows(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """Copies of the rows at `places`, which lie below `len(self)` and may have any shape."""
        return {name: column.take(places, axis=0) for name, column in self._columns.items()}

    def view(self, name: str) -> np.ndarray:
        """One column in the order of its places, without a copy."""
        return self._columns[name][: len(self)]

    def columns(self) -> dict[str, np.ndarray]:
        """Copies of all rows, oldest first."""
        places = np.arange(self.added - len(self), self.added) % self.capacity
        return {name: column[places] for name, column in self._columns.items()}

    def clear(self) -> None:
        """Forget every row."""
        self.added = 0

    def get_state(self) -> dict[str, Any]:
        columns = {name: chunks.split(self.view(name)) for name in self._columns}
        return {"added": self.added, "columns": columns}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._columns = {name: chunks.join(state["columns"][name]) for name in self._columns}
        self.added = state["added"]
