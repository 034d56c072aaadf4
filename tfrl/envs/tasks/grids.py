"""Grids whose one reward lies at a far goal."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks, memory
from tfrl.errors import InputError

Cell = tuple[int, int]
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # Up, right, down, left.
_WALL, _GOAL, _PLAYER = 1 / 3, 2 / 3, 1.0
_COLOURS = np.array([(245, 245, 245), (70, 70, 80), (40, 170, 70), (210, 40, 40)], np.uint8)
_FRAME_SIDE = 256  # Small grids are enlarged to about this.


class Grid(gym.Env):
    """A wall blocks a move. Reaching the goal pays 1 and ends the episode.

    An `image` is the whole grid, `[H, W, 1]`: floor 0, wall 1/3, goal 2/3 and player 1. A `vector`
    is the player's row and column, each from 0 to 1. The info has `success`, the player's `cell`,
    and `states_visited`, the distinct cells of all episodes of this copy.

    Attributes:
        walls: `[H, W]` booleans.
        max_steps: after which an episode is truncated.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 15}  # type: ignore[misc]
    _moves: tuple[Cell, ...] = MOVES

    def __init__(
        self,
        walls: np.ndarray,
        start: Cell,
        goal: Cell,
        *,
        observation: str = "image",
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        checks.choice("observation", observation, ("image", "vector"))
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.max_steps = 5 * walls.size if max_steps is None else max_steps
        checks.integers(1, max_steps=self.max_steps)
        self.walls, self.start, self.goal, self.render_mode = walls, start, goal, render_mode
        self._shows_image = observation == "image"
        self.observation_space = gym.spaces.Box(
            0, 1, (*walls.shape, 1) if self._shows_image else (2,)
        )
        self.action_space = gym.spaces.Discrete(len(self._moves))
        self._background = (walls * _WALL).astype(np.float32)[..., None]
        self._background[goal] = _GOAL
        self._at, self._steps, self._visited = start, 0, {start}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._at, self._steps = self.start, 0
        return self.observation_at(self._at), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in range(len(self._moves)):
            raise InputError(f"the action must lie in {self.action_space}, got {action!r}")
        self._at, self._steps = self.moved(self._at, int(action)), self._steps + 1
        self._visited.add(self._at)
        won = self._at == self.goal
        is_late = self._steps >= self.max_steps and not won
        return self.observation_at(self._at), float(won), won, is_late, self._info()

    def render(self) -> Any:
        return enlarged(_COLOURS[np.rint(3 * self._image(self._at)[..., 0]).astype(int)])

    def moved(self, cell: Cell, action: int) -> Cell:
        """Where an action leads from `cell`."""
        row, column = cell[0] + self._moves[action][0], cell[1] + self._moves[action][1]
        inside = 0 <= row < self.walls.shape[0] and 0 <= column < self.walls.shape[1]
        return (row, column) if inside and not self.walls[row, column] else cell

    def distances(self, to: Cell) -> np.ndarray:
        """The fewest steps from each cell, `[H, W]`; -1 on walls."""
        found, queue = np.full(self.walls.shape, -1), [to]
        found[to] = 0
        for cell in queue:
            for near in (self.moved(cell, action) for action in range(len(self._moves))):
                if found[near] < 0:
                    found[near] = found[cell] + 1
                    queue.append(near)
        return found

    def observation_at(self, cell: Cell) -> np.ndarray:
        """What the player sees in `cell`."""
        if self._shows_image:
            return self._image(cell)
        return np.divide(cell, np.maximum(np.subtract(self.walls.shape, 1), 1), dtype=np.float32)

    def wall_lines(self) -> np.ndarray:
        """`[K, 2, 2]` lines between wall cells that touch, in columns and minus rows."""
        ends = [
            ((column, -row), (column + right, -row - down))
            for row, column in np.argwhere(self.walls).tolist()
            for down, right in MOVES[1:3]
            if self.walls[row + down : row + down + 1, column + right : column + right + 1].any()
        ]
        return np.reshape(ends, (-1, 2, 2))

    def _image(self, cell: Cell) -> np.ndarray:
        image = self._background.copy()
        image[cell] = _PLAYER
        return image

    def _info(self) -> dict[str, Any]:
        cell, success = np.array(self._at), self._at == self.goal
        return {"success": success, "cell": cell, "states_visited": len(self._visited)}


class Maze(Grid):
    """A perfect maze of `size` x `size` cells, each `width` pixels wide with its walls.

    It is carved by a depth-first search from the top left. The goal is where that went deepest.
    """

    def __init__(self, size: int = 5, width: int = 3, layout_seed: int = 0, **shared: Any) -> None:
        checks.integers(2, size=size)
        checks.integers(3, width=width)
        checks.integers(0, layout_seed=layout_seed)
        memory.require("the maze", (int(size) * int(width)) ** 2, "size")
        rng, walls = np.random.default_rng(layout_seed), np.zeros((size * width,) * 2, bool)
        walls[::width] = walls[:, ::width] = True
        trail, depths = [(0, 0)], {(0, 0): 0}
        while trail:
            here = trail[-1]
            around = [(here[0] + down, here[1] + right) for down, right in MOVES]
            fresh = [c for c in around if c not in depths and min(c) >= 0 and max(c) < size]
            if not fresh:
                trail.pop()
                continue
            there = fresh[int(rng.random() * len(fresh))]
            (top, left), (bottom, right) = sorted([here, there])
            walls[
                top * width + 1 : (bottom + 1) * width, left * width + 1 : (right + 1) * width
            ] = 0
            depths[there] = len(trail)
            trail.append(there)
        walls[-1] = walls[:, -1] = True
        row, column = max(depths, key=depths.__getitem__)
        super().__init__(walls, (1, 1), (row * width + 1, column * width + 1), **shared)


class Room(Grid):
    """`size` x `size` with its walls, from the bottom left to the top right."""

    def __init__(self, size: int = 14, **shared: Any) -> None:
        checks.integers(4, size=size)
        super().__init__(_walled(size), (size - 2, 1), (1, size - 2), **shared)


class FourRooms(Grid):
    """The same, cut into four by walls that have a door in their middle."""

    def __init__(self, size: int = 13, **shared: Any) -> None:
        checks.integers(7, size=size)
        walls, middle = _walled(size), size // 2
        near, far = middle // 2, (middle + size) // 2
        walls[middle] = walls[:, middle] = True
        self._doors = ((near, middle), (middle, far), (far, middle), (middle, near))  # Clockwise.
        walls[tuple(zip(*self._doors, strict=True))] = False
        super().__init__(walls, (size - 2, 1), (1, size - 2), **shared)

    def door_options(self) -> list["Walk"]:
        """Two options, which walk to the next door clockwise and anticlockwise."""
        return [self._around(self._doors), self._around(self._doors[::-1])]

    def _around(self, doors: tuple[Cell, ...]) -> "Walk":
        actions, ends = np.zeros((2, *self.walls.shape), int)
        for last, door in zip((doors[-1], *doors[:-1]), doors, strict=True):
            ends[door], steps, middle = 1, self.distances(door), len(self.walls) // 2
            side = np.sign(np.add(last, door) - 2 * middle)  # Of the room between the two.
            room = [
                c for c in np.ndindex(steps.shape) if all(np.sign(np.array(c) - middle) == side)
            ]
            for cell in (last, *room):
                actions[cell] = np.argmin([steps[self.moved(cell, a)] for a in range(len(MOVES))])
        return Walk(actions, ends.astype(bool))


class SlipperyFourRooms(FourRooms):
    """The four rooms, where a move is replaced by one of the others with the chance `slip`.

    The observation is the number of the player's cell among the free ones, row by row.
    """

    def __init__(self, size: int = 13, slip: float = 1 / 3, max_steps: int = 200, **shared: Any):
        checks.within("slip", slip, 0, 1)
        super().__init__(size, observation="vector", max_steps=max_steps, **shared)
        self.slip = slip
        self._numbers = np.cumsum(~self.walls).reshape(self.walls.shape) - 1
        self.observation_space = gym.spaces.Discrete(int(self._numbers.max()) + 1)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action in range(len(MOVES)) and (draw := self.np_random.random()) < self.slip:
            action = (action + 1 + int(3 * draw / self.slip)) % len(MOVES)
        return super().step(action)

    def observation_at(self, cell: Cell) -> Any:
        return int(self._numbers[cell])

    def door_options(self) -> list["Walk"]:
        raise InputError("the walks to the doors read pictures or vectors: use tfrl/FourRooms-v0")


class Chain(Grid):
    """`size` states in a row, with the actions left and right, and twice that many steps."""

    _moves = ((0, -1), (0, 1))

    def __init__(self, size: int = 20, **shared: Any) -> None:
        checks.integers(2, size=size)
        shared["max_steps"] = 2 * size if shared.get("max_steps") is None else shared["max_steps"]
        super().__init__(np.zeros((1, size), bool), (0, 0), (0, size - 1), **shared)


class Walk:
    """An option that looks up its action, and whether it stops, by the player's cell."""

    def __init__(self, actions: np.ndarray, ends: np.ndarray) -> None:
        self._actions, self._ends = actions, ends

    def act(self, obs: np.ndarray, taken: int) -> int:
        return int(self._actions[self._cell(obs)])

    def stops(self, obs: np.ndarray, taken: int) -> bool:
        return bool(self._ends[self._cell(obs)])

    def _cell(self, obs: np.ndarray) -> Any:
        if np.ndim(obs) > 1:
            return np.unravel_index(np.argmax(obs), self._ends.shape)
        return tuple(np.rint(obs * np.subtract(self._ends.shape, 1)).astype(int))


def enlarged(frame: np.ndarray) -> np.ndarray:
    """A picture with a pixel for each cell, at a size to look at."""
    zoom = max(_FRAME_SIDE // max(frame.shape[:2]), 1)
    return frame.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _walled(size: int) -> np.ndarray:
    memory.require("the grid", int(size) ** 2, "size")
    return np.pad(np.zeros((size - 2, size - 2), bool), 1, constant_values=True)
