"""A columnar store that keeps the newest rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Ring:
    """Named columns of equal length. Memory is taken as rows arrive, up to `capacity` if set."""

    def __init__(self, fields: Mapping[str, tuple[tuple[int, ...], Any]], capacity: int | None):
        """`fields` gives each column's row shape and dtype."""
        self._columns = {
            name: np.empty((0, *shape), dtype) for name, (shape, dtype) in fields.items()
        }
        self._capacity = capacity or np.iinfo(np.int64).max
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, **rows: np.ndarray) -> None:
        """Append rows to every column, overwriting the oldest when full."""
        count = len(next(iter(rows.values())))
        kept = min(count, self._capacity)
        places = np.arange(self._added + count - kept, self._added + count) % self._capacity
        self._added += count
        for name, column in self._columns.items():
            if len(column) < len(self):
                grown = np.empty(
                    (min(2 * len(self), self._capacity), *column.shape[1:]), column.dtype
                )
                grown[: len(column)] = column
                column = self._columns[name] = grown
            column[places] = rows[name][count - kept :]

    def columns(self) -> dict[str, np.ndarray]:
        """Copies of all rows, oldest first."""
        places = np.arange(self._added - len(self), self._added) % self._capacity
        return {name: column[places] for name, column in self._columns.items()}

    def clear(self) -> None:
        """Forget every row."""
        self._added = 0
