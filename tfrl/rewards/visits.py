"""Where an agent has been, on two axes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfrl import figures


class VisitMap:
    """Counts visits by place, and keeps the latest symbols seen at each.

    A picture's place is the pixel that stands out most above the mean picture so far, which finds
    something small and bright that moves. That of a vector is its first two symbols.
    """

    def __init__(self, shape: tuple[int, ...], levels: int) -> None:
        self._is_picture = len(shape) == 2
        self._shape = shape if self._is_picture else (levels, levels if shape[0] > 1 else 1)
        self._visits: dict[int, int] = {}
        self._latest: dict[int, np.ndarray] = {}
        self._sum, self._count = np.zeros(np.prod(shape)), 0

    def add(self, symbols: np.ndarray) -> None:
        """Take note of `[N, D]` rows."""
        for row in symbols:
            if self._is_picture:
                # One blank picture in the mean, so that the brightest of what never moved wins.
                self._sum, self._count = self._sum + row, self._count + 1
                place = int((row - self._sum / (self._count + 1)).argmax())
            else:
                place = int(row[0]) * self._shape[1] + sum(row[1:2].tolist())
            self._visits[place], self._latest[place] = self._visits.get(place, 0) + 1, row.copy()

    def draw(self, path: Any, novelty: Callable[[np.ndarray], np.ndarray]) -> None:
        """Two panels. `novelty` takes rows of symbols."""
        if not self._visits:
            return
        rows, columns = np.divmod(list(self._visits), self._shape[1])
        values = {
            "visits": list(self._visits.values()),
            "bonus at a beta of 1": novelty(np.array(list(self._latest.values()))),
        }
        labels = ("row", "column") if self._is_picture else ("first entry", "second entry")
        with figures.panels(path, 2) as panels:
            for axes, (title, numbers) in zip(panels, values.items(), strict=True):
                grid = np.full((rows.max() + 1, columns.max() + 1), np.nan)
                grid = np.full(self._shape, np.nan) if self._is_picture else grid
                grid[rows, columns] = numbers
                axes.figure.colorbar(axes.imshow(grid, norm="log"), ax=axes)
                axes.set(title=title, ylabel=labels[0], xlabel=labels[1])
                axes.grid(False)

    def get_state(self) -> dict[str, Any]:
        places = {"visits": dict(self._visits), "latest": dict(self._latest)}
        return places | {"sum": self._sum, "count": self._count}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._visits, self._latest = dict(state["visits"]), dict(state["latest"])
        self._sum, self._count = state["sum"], state["count"]
