"""A task that draws itself in NumPy, so that control from pixels needs no renderer."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import checks

_SIZE = 64  # Pixels along each side of the square [-1, 1] x [-1, 1].
_RADIUS = 3.0  # In pixels. With its soft edge, a disc touches at most 7 or 8 in a row.
_WALL = 0.9
_PUSH, _KEPT = 0.03, 0.85  # The speed that a full action adds, and the share that a step keeps.


class PointMass(gym.Env):
    """A red disc with momentum is pushed towards a green goal, which each episode places anew.

    The observation is the position, the velocity and the goal. A step pays minus the distance.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 15}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None) -> None:
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(-1, 1, (6,))
        self.action_space = gym.spaces.Box(-1, 1, (2,))
        self._position, self._velocity, self._goal = np.zeros((3, 2))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._position, self._goal = self.np_random.uniform(-0.8, 0.8, (2, 2))
        self._velocity = np.zeros(2)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        free = self._position + _KEPT * self._velocity + _PUSH * np.clip(action, -1, 1)
        position = np.clip(free, -_WALL, _WALL)
        self._position, self._velocity = position, position - self._position
        return self._observe(), -float(np.linalg.norm(position - self._goal)), False, False, {}

    def reward(self, obs: Any, action: Any, next_obs: Any) -> Any:
        """The same reward for a batch of tensors, as planners need it."""
        offset = next_obs[:, :2] - next_obs[:, 4:]
        return -((offset[:, 0] ** 2 + offset[:, 1] ** 2) ** 0.5)

    def render(self) -> Any:
        frame = np.zeros((_SIZE, _SIZE, 3), np.uint8)
        centres = np.arange(_SIZE) + 0.5
        for channel, point in enumerate((self._position, self._goal)):
            x, y = (point * [1, -1] + 1) * _SIZE / 2
            distance = np.hypot(centres - x, centres[:, None] - y)
            frame[..., channel] = np.rint(255 * np.clip(_RADIUS + 0.5 - distance, 0, 1))
        return frame

    def _observe(self) -> np.ndarray:
        return np.concatenate([self._position, self._velocity, self._goal], dtype=np.float32)
