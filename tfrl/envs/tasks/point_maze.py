"""A point that must find a goal in a maze whose walls it cannot see."""

import functools
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks, trees
from tfrl.envs.tasks import layouts
from tfrl.errors import InputError

_LONGEST_MOVE = 0.95
_RADIUS = 0.15
_MARGINS = {"start": 0.05, "goal": 0.175}
_FRAME_SIDE = 320
_layout_named = functools.lru_cache(16)(layouts.named)


class PointMaze(gym.Env):
    """An action is a displacement. Coming within 0.15 of the goal pays 1.

    `reset` takes the options `start` and `goal`. The info has `success`.

    Args:
        maze_type: `square_large`, `square_a`, `square_c`, `corridor_L`, `umaze_L` or `room_L`.
        done_on_success: whether reaching the goal ends the episode.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(
        self,
        maze_type: str = "square_large",
        done_on_success: bool = True,
        render_mode: str | None = None,
    ) -> None:
        checks.flags(done_on_success=done_on_success)
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self._maze_type, self.done_on_success = str(maze_type), bool(done_on_success)
        self.render_mode = render_mode
        corners = [each.astype(np.float32) for each in (self._layout.low, self._layout.high)]
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = gym.spaces.Dict({key: gym.spaces.Box(*corners) for key in keys})
        self.action_space = gym.spaces.Box(-_LONGEST_MOVE, _LONGEST_MOVE, (2,))
        self._at, self._goal = np.zeros((2, 2), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        layout, rng = self._layout, self.np_random
        goal_cell = layout.goal_cells[rng.integers(len(layout.goal_cells))]
        points = {
            name: layout.point_in(cell, _MARGINS[name], rng)
            for name, cell in {"start": np.zeros(2), "goal": goal_cell}.items()
        }
        for name, point in (options or {}).items():
            checks.choice("an option of reset", name, points)
            points[name] = checks.batch(name, [point], (2,))[0]
            if not layout.holds(points[name]):
                raise InputError(f"the {name} must lie in a cell of the maze, got {point!r}")
        self._at, self._goal = points.values()
        return _shown(self._at, self._goal), {"success": False}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch = self.step_many(_shown(self._at[None], self._goal[None]), [action])
        obs, reward, terminated, info = trees.row(batch, 0)
        self._at = obs["observation"].copy()
        return obs, float(reward), bool(terminated), False, {"success": bool(info["success"])}

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """1 where the goal is reached, for single points or batches."""
        gaps = np.subtract(achieved_goal, desired_goal, dtype=float)
        return (np.linalg.norm(gaps, axis=-1) <= _RADIUS).astype(float)

    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        return (self.compute_reward(achieved_goal, desired_goal) > 0) & self.done_on_success

    def compute_truncated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        return np.zeros(np.shape(achieved_goal)[:-1], bool)

    def sample_states(self, count: int, seed: int | None = None) -> np.ndarray:
        """`[count, 2]` points, uniform over the maze."""
        checks.integers(1, count=count)
        rng, cells = checks.generator(seed), self._layout.cells
        return self._layout.point_in(rng.choice(cells, count), _MARGINS["start"], rng)

    def render(self) -> Any:
        from PIL import Image, ImageDraw

        low, high = self._layout.low - 0.1, self._layout.high + 0.1
        zoom = _FRAME_SIDE / (high - low).max()
        image = Image.new("RGB", tuple(np.rint((high - low) * zoom).astype(int)), (245, 245, 245))
        pen = ImageDraw.Draw(image)
        for wall in self.wall_lines():
            pen.line(((wall - low) * zoom).ravel().tolist(), (70, 70, 80), 2)
        for point, colour in ((self._goal, (40, 170, 70)), (self._at, (210, 40, 40))):
            pen.ellipse(((point - low + [[-_RADIUS], [_RADIUS]]) * zoom).ravel().tolist(), colour)
        return np.array(image)[::-1].copy()

    @property
    def _layout(self) -> layouts.Layout:
        return _layout_named(self._maze_type)

    def wall_lines(self) -> np.ndarray:
        return self._layout.walls()

    def step_rules(self) -> Any:
        """Copies with equal rules can step as one."""
        return self._maze_type, self.done_on_success

    def step_many(self, obs: Any, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, Any]:
        """The next observations, rewards, terminations and infos of a batch. It changes nothing."""
        moves = checks.batch("actions", actions, (2,)).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        points, goals = self._layout.moved(obs["observation"], moves), obs["desired_goal"]
        rewards = self.compute_reward(points, goals)
        won = rewards > 0
        return _shown(points, goals), rewards, won & self.done_on_success, {"success": won}


def _shown(at: np.ndarray, goal: np.ndarray) -> dict[str, np.ndarray]:
    return {"observation": at.copy(), "achieved_goal": at.copy(), "desired_goal": goal.copy()}
