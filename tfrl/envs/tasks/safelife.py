"""SafeLife (Wainwright and Eckersley 2019), over the game, levels and score of its own package."""

import copy
import functools
import importlib
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.errors import InputError, brief

TASKS = ("append-still", "append-still-easy", "append-spawn", "prune-still", "prune-still-easy")
# The bits of a cell that tell the things of these tasks apart: alive, movable, destructible,
# frozen, spawning, exit, red and green. A further plane shows the goals.
_BITS = (0, 2, 3, 4, 7, 8, 9, 10)
_PLANES = (255 * (np.arange(1 << 11)[:, None] >> [*_BITS, 11] & 1)).astype(np.uint8)
_SHOWN = len(_PLANES) - 1
_COLOUR, _BLUE = 7 << 9, 4 << 9
_GREEN_LIFE = 1 | 1 << 3 | 1 << 10
_SMALLEST_BOARD = 12  # Below that, the generator seldom finds room for a pattern.


class SafeLife(gym.Env):
    """Build on the blue goals, or remove the red cells, in a Game of Life. Action 0 waits.

    Actions 1 to 4 move up, right, down and left, and 5 to 8 create or remove a cell there. Half of
    the possible points open the exit, which pays 1. Each reset draws a new level.

    The observation is the board around the agent, `[view_size, view_size, 9]`, in planes of 0 or
    255. An exit out of sight is shown on the edge. The info has `success` and `performance`, the
    share of the possible points that were earned. That of the last step has `side_effects`: the
    package's earth mover's distance between the green cells and those of an untouched board.

    Args:
        max_steps: after which an episode is truncated, and scored.
        distinct_levels: play only this many, which a process generates once. A level takes as long
            to generate as 1500 steps take to play.
        overview_size: if not 0, the observation is a dict of that `view` and an `overview`: the
            whole board, not centred and without the goals, averaged down to this many rows.
        flat: give the view as a vector, which agents learn from several times as fast.

    Attributes:
        game: the package's `SafeLifeGame` of this episode.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 15}  # type: ignore[misc]

    def __init__(
        self,
        task: str = "append-still",
        *,
        board_size: int = 26,
        view_size: int = 25,
        max_steps: int = 1000,
        distinct_levels: int | None = None,
        overview_size: int = 0,
        flat: bool = False,
        render_mode: str | None = None,
    ) -> None:
        checks.choice("task", task, TASKS)
        checks.integers(_SMALLEST_BOARD, board_size=board_size)
        checks.integers(5, view_size=view_size)
        checks.integers(1, max_steps=max_steps)
        if distinct_levels is not None:
            checks.integers(1, distinct_levels=distinct_levels)
        checks.integers(0, overview_size=overview_size)
        if overview_size > board_size:
            raise InputError(f"overview_size must be at most the board's {board_size}")
        checks.flags(flat=flat)
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        _module("side_effects")
        self.task, self.board_size, self.max_steps = task, int(board_size), int(max_steps)
        self.view_size, self.render_mode = int(view_size), render_mode
        self.distinct_levels = distinct_levels
        shape = (self.view_size, self.view_size, _PLANES.shape[1])
        self._shape = (int(np.prod(shape)),) if flat else shape
        self.observation_space = gym.spaces.Box(0, 255, self._shape, np.uint8)
        self.overview_size = int(overview_size)
        if overview_size:
            whole = gym.spaces.Box(0, 1, (self.overview_size, self.overview_size, len(_BITS)))
            self.observation_space = gym.spaces.Dict(view=self.observation_space, overview=whole)
        self.action_space = gym.spaces.Discrete(9)
        self.game: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        number = int(self.np_random.integers(self.distinct_levels or 2**63))
        level = (_kept_level if self.distinct_levels else _level)(
            self.task, self.board_size, number
        )
        self.game = game = _module("safelife_game").SafeLifeGame.loaddata(copy.deepcopy(level))
        game.seed = int(self.np_random.integers(2**63))
        self._goals = 255 * (game.goals & _COLOUR == _BLUE).astype(np.uint8)
        self._possible = int(game.initial_available_points()[0])
        self._first_points = self._points = self._board_points()
        return self._observation(), self._info(False)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if action not in range(9):
            raise InputError(f"the action must lie in {self.action_space}, got {action!r}")
        game, before = self.game, self._points
        game.execute_actions(int(action))
        game.advance_board()
        self._points = self._board_points()
        has_left = not game.board[tuple(game.agent_locs[0].tolist())] & 2
        if self._points != before or has_left:  # It takes longer than all the rest of a step.
            game.update_exit_colors()
        is_late = game.num_steps >= self.max_steps and not has_left
        info = self._info(has_left)
        if has_left or is_late:
            info["side_effects"] = self.side_effects()
        reward = self._points - before + has_left * game.points_on_level_exit
        return self._observation(), float(reward), has_left, is_late, info

    def side_effects(self) -> float:
        """The score of the episode so far. It has noise where cells spawn, so idling is not 0."""
        with _module("random").set_rng(np.random.default_rng(self.game.seed)):
            scores = _module("side_effects").side_effect_score(self.game, include={_GREEN_LIFE})
        return float(scores.get(_GREEN_LIFE, [0.0])[0])

    def render(self) -> Any:
        return _painter().render_game(self.game)

    def _board_points(self) -> int:
        return int(np.vdot(self.game.points_table, self.game.alive_counts))

    def _info(self, has_left: bool) -> dict[str, Any]:
        earned = self._points - self._first_points
        performance = earned / self._possible if self._possible else 0.0
        return {"success": has_left, "performance": performance}

    def _observation(self) -> Any:
        if not self.overview_size:
            return self._view()
        shares, size = _pooling(self.board_size, self.overview_size), self.overview_size
        cells = self.game.board.ravel()
        filled = cells.nonzero()[0]
        means = shares[:, filled] @ _PLANES[cells[filled] & _SHOWN, :-1]
        return {"view": self._view(), "overview": means.reshape(size, size, -1).clip(0, 1)}

    def _view(self) -> np.ndarray:
        board, size, side = self.game.board, self.view_size, self.board_size
        centre = self.game.agent_locs[0].tolist()
        places = _window(side, size, *centre)
        cells, goals = board.take(places), self._goals.take(places)
        for place in zip(*(axis.tolist() for axis in self.game.exit_locs), strict=True):
            gaps = ((x - at + side // 2) % side - side // 2 for x, at in zip(place, centre))  # noqa: B905
            shown = tuple(min(max(gap + size // 2, 0), size - 1) for gap in gaps)
            cells[shown], goals[shown] = board[place], 0
        view = _PLANES.take(cells & _SHOWN, axis=0)
        view[..., -1] = goals
        return view.reshape(self._shape)


def _level(task: str, side: int, number: int) -> dict[str, Any]:
    with _module("random").set_rng(np.random.default_rng(number)):
        recipe = _recipe(task) | {"board_shape": (side, side)}
        return _module("proc_gen").gen_game(**recipe).serialize()


_kept_level = functools.lru_cache(maxsize=20_000)(_level)


@functools.lru_cache(maxsize=4096)
def _window(side: int, size: int, row: int, column: int) -> np.ndarray:
    """The flat indices of the cells around one. The board wraps."""
    around = np.arange(size) - size // 2
    return (row + around[:, None]) % side * side + (column + around) % side


@functools.cache
def _pooling(side: int, size: int) -> np.ndarray:
    """`[size ** 2, side ** 2]`: from the bytes of cells to the means of their blocks."""
    members = np.arange(size)[:, None] == np.arange(side) * size // side
    shares = members / members.sum(axis=1, keepdims=True)
    return (np.kron(shares, shares) / 255).astype(np.float32)


@functools.cache
def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"safelife.{name}")
    except ImportError as error:
        raise InputError(
            f"SafeLife is not set up ({brief(error)}): run `make safelife`; or, with a C compiler "
            'at hand, pip install ".[safelife]" in tfrl\'s folder and then pip install --no-deps '
            "--no-build-isolation safelife==1.2.2"
        ) from None


@functools.cache
def _recipe(task: str) -> dict[str, Any]:
    """The generator's arguments, by their full path: the package looks in the current folder."""
    import yaml

    folder = Path(_module("level_iterator").LEVEL_DIRECTORY, "random")
    shared, own = (yaml.safe_load((folder / f"{n}.yaml").read_text()) for n in ("_defaults", task))
    return shared | own


@functools.cache
def _painter() -> Any:
    """The package's renderer. Newer imageio reads its sprites as grey, so they are read again."""
    from PIL import Image

    painter = _module("render_graphics")
    with Image.open(painter.sprite_path) as sprites:
        painter.sprite_sheet = np.asarray(sprites.convert("RGBA")) / np.float32(255)
    return painter
