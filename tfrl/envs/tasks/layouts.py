"""Mazes of unit cells with thin walls, and how a point moves in them."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfrl.errors import InputError

Cell = tuple[int, int]
_BACK_OFF = 0.01
_SIDES = {"E": (1, 0), "W": (-1, 0), "N": (0, 1), "S": (0, -1)}
# The maze of Trott et al. 2019. A word is a row from y = 0, a letter the side that a cell opens.
_LARGE = (
    "*WWNWNWWWN SNSWWWSWSW SWWSSWESWW SSSSSNSWSN ESWWWWSSWW "
    "SSWSWESSWS ESSSSSSSWS SESSWESSSW ESSSWSWSWN SESWWWWWSW"
)
_LONGEST = 100


class Layout:
    """Cells are centred on whole coordinates. Every edge that is not among `doors` is a wall.

    Attributes:
        cells, goal_cells: `[N, 2]`.
        low, high: the corners of the box around it.
    """

    def __init__(self, doors: Iterable[tuple[Cell, Cell]], goal_cells: Sequence[Cell] = ()) -> None:
        pairs = np.array(list(doors))
        self.cells = np.unique(pairs.reshape(-1, 2), axis=0)
        self.goal_cells = np.array(goal_cells) if goal_cells else self.cells
        self._corner = self.cells.min(axis=0)
        self.low, self.high = self._corner - 0.5, self.cells.max(axis=0) + 0.5
        # By cell, axis, and whether the side is the upper one.
        self._open = np.zeros((*(self.high - self.low).astype(int), 2, 2), bool)
        for here, there in (pairs.swapaxes(0, 1), pairs.swapaxes(0, 1)[::-1]):
            step = there - here
            axis, upper = np.abs(step).argmax(axis=1), step.max(axis=1)
            self._open[(*(here - self._corner).T, axis, upper)] = True

    def holds(self, point: np.ndarray) -> bool:
        return bool((self.cells == cell_of(point)).all(axis=1).any())

    def moved(self, points: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Where `[N, 2]` moves of less than 1 along each axis lead. A point slides along a wall.

        Such a move crosses at most one edge on each axis, so the two are checked in their order.
        """
        targets, cells = points + moves, cell_of(points)
        steps, rows = cell_of(targets) - cells, np.arange(len(points))
        stops = cells + (0.5 - _BACK_OFF) * steps
        times = (cells + 0.5 * steps - points) / np.where(steps, moves, 1)
        first, places = (times[:, 1] < times[:, 0]).astype(int), cells - self._corner
        for axis in (first, 1 - first):
            step = steps[rows, axis]
            is_open = self._open[places[:, 0], places[:, 1], axis, (step + 1) // 2]
            places[rows, axis] += step * is_open
        return np.where(places + self._corner == cells + steps, targets, stops).astype(np.float32)

    def ways_from(self, start: Cell) -> dict[Cell, list[Cell]]:
        """A shortest way to each cell that moves can reach, with both of its ends."""
        moves = 0.9 * np.array(list(_SIDES.values()))
        ways, queue = {start: [start]}, [start]
        for cell in queue:
            for x, y in cell_of(self.moved(np.tile(cell, (len(moves), 1)), moves)).tolist():
                if (x, y) not in ways:
                    ways[x, y] = [*ways[cell], (x, y)]
                    queue.append((x, y))
        return ways

    def point_in(self, cells: np.ndarray, margin: float, rng: np.random.Generator) -> np.ndarray:
        """A uniform point in each of `[N, 2]` cells, at least `margin` from its edges."""
        return (cells + rng.uniform(margin - 0.5, 0.5 - margin, cells.shape)).astype(np.float32)

    def walls(self) -> np.ndarray:
        """`[K, 2, 2]`: the two ends of each."""
        found = set()
        for cell, axis, upper in itertools.product(self.cells, range(2), range(2)):
            if not self._open[(*(cell - self._corner), axis, upper)]:
                middle, along = cell + (upper - 0.5) * np.eye(2)[axis], np.eye(2)[1 - axis] / 2
                found.add((*(middle - along), *(middle + along)))
        return np.reshape(sorted(found), (-1, 2, 2))


def cell_of(points: np.ndarray) -> np.ndarray:
    """The cell that holds each point."""
    return np.floor(np.asarray(points, float) + 0.5).astype(int)


def named(name: str) -> Layout:
    """The layout of a `maze_type`."""
    if name == "square_large":
        rows = enumerate(_LARGE.split())
        sides = {(x, y): _SIDES[s] for y, row in rows for x, s in enumerate(row) if s != "*"}
        return Layout([((x, y), (x + a, y + b)) for (x, y), (a, b) in sides.items()], [(9, 9)])
    if name == "square_a":
        doors = _along((0, 0), (0, -4), (4, -4), (4, 0)) + _along((0, -2), (2, -2), (2, 0))
        return Layout(doors, [(4, -1), (4, 0)])
    if name == "square_c":
        doors = _along((0, 0), (0, -4), (2, -4), (2, 0), (4, 0), (4, -4))
        return Layout(doors, [(4, -3), (4, -4)])
    sized = re.fullmatch(r"(corridor|umaze|room)_([1-9]\d*)", str(name))
    if sized is None or sized[0] == "room_1" or (size := int(sized[2])) > _LONGEST:
        raise InputError(
            "maze_type must be square_large, square_a, square_c, or corridor_L, umaze_L or room_L "
            f"with a length L up to {_LONGEST}, as in umaze_3; got {name!r}"
        )
    if sized[1] == "corridor":
        return Layout(_along((0, 0), (size, 0)), [(size, 0)])
    if sized[1] == "umaze":
        return Layout(_along((0, 0), (size, 0), (size, 2), (0, 2)), [(0, 2)])
    lines = [_along((0, i), (size - 1, i)) + _along((i, 0), (i, size - 1)) for i in range(size)]
    return Layout(itertools.chain(*lines))


def _along(*corners: Cell) -> list[tuple[Cell, Cell]]:
    """The doors of straight runs between corners."""
    cells = [corners[0]]
    for corner in corners[1:]:
        while cells[-1] != corner:
            x, y = cells[-1] + np.sign(np.subtract(corner, cells[-1]))
            cells.append((int(x), int(y)))
    return list(itertools.pairwise(cells))
