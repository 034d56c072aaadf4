"""Where an agent has been, on two axes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfrl import figures

_MOST_BINS = 256
_TITLES = ("visits", "bonus at a beta of 1")


class VisitMap:
    """Counts visits by place, and keeps the latest symbols seen at each.

    A picture's place is the pixel that stands out most above the mean picture so far, which finds
    something small and bright that moves. That of a vector is its first two symbols.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._is_picture = shape, len(shape) == 2
        self._visits: dict[tuple[int, ...], int] = {}
        self._latest: dict[tuple[int, ...], np.ndarray] = {}
        self._sum, self._count = np.zeros(np.prod(shape)), 0

    def add(self, symbols: np.ndarray) -> None:
        """Take note of `[N, D]` rows."""
        for row in symbols:
            place = (0, *row[:2].tolist())[-2:]
            if self._is_picture:
                # One blank picture in the mean, so that the brightest of what never moved wins.
                self._sum, self._count = self._sum + row, self._count + 1
                place = divmod(int((row - self._sum / (self._count + 1)).argmax()), self._shape[1])
            self._visits[place], self._latest[place] = self._visits.get(place, 0) + 1, row.copy()

    def draw(self, path: Path, novelty: Callable[[np.ndarray], np.ndarray]) -> None:
        """Two panels. `novelty` takes rows of symbols."""
        if not self._visits:
            return
        places = np.array(list(self._visits))
        low, high = places.min(axis=0), places.max(axis=0) + 1
        if self._is_picture:
            low, high = np.zeros(2, int), np.array(self._shape)
        width = -((low - high) // _MOST_BINS)
        bins, shape = tuple(((places - low) // width).T), -((low - high) // width)
        visits, bonuses = np.zeros((2, *shape))
        np.add.at(visits, bins, list(self._visits.values()))
        np.maximum.at(bonuses, bins, novelty(np.array(list(self._latest.values()))))
        (top, left), (bottom, right) = low - 0.5, low + shape * width - 0.5
        style = {"extent": (left, right, bottom, top), "aspect": "auto", "norm": "log"}
        with figures.panels(path, 2) as panels:
            for axes, title, grid in zip(panels, _TITLES, (visits, bonuses), strict=True):
                axes.figure.colorbar(axes.imshow(np.ma.masked_equal(grid, 0), **style), ax=axes)
                axes.set_title(title)
                axes.grid(False)
                if not self._is_picture and self._shape[0] > 1:
                    axes.set(ylabel="level of the first entry", xlabel="level of the second")

    def get_state(self) -> dict[str, Any]:
        places = {"visits": dict(self._visits), "latest": dict(self._latest)}
        return places | {"sum": self._sum, "count": self._count}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._visits, self._latest = dict(state["visits"]), dict(state["latest"])
        self._sum, self._count = state["sum"], state["count"]
