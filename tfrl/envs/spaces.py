"""Observations and actions as the float vectors that models and planners work on."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.errors import InputError


def observation_size(space: gym.Space) -> int:
    """The length of an observation, which must be a vector."""
    if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
        raise InputError(
            f"unsupported observation space {_name(space)}: models need a Box with one axis. Wrap "
            "the environment in gymnasium.wrappers.FlattenObservation, or in a wrapper that "
            "gives a vector of features"
        )
    return space.shape[0]


class ActionCoder:
    """Box actions are flattened, and Discrete ones are one-hot."""

    def __init__(self, space: gym.Space) -> None:
        if isinstance(space, gym.spaces.Discrete):
            self.discrete, self.start = True, int(space.start)
            self.low, self.high = np.zeros(space.n, np.float32), np.ones(space.n, np.float32)
        elif isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating):
            self.discrete, self.start = False, 0
            with np.errstate(over="ignore"):
                self.low, self.high = (
                    b.ravel().astype(np.float32) for b in (space.low, space.high)
                )
        else:
            raise InputError(
                f"unsupported action space {_name(space)}: wrap the environment so that it takes "
                "a Box of floats or a Discrete"
            )
        self.space: Any = space
        self.size = len(self.low)

    def require_bounds(self) -> None:
        """Refuse actions that cannot be searched."""
        with np.errstate(over="ignore", invalid="ignore"):
            bounded = np.isfinite(np.square(self.high - self.low)).all()
        if not bounded:
            raise InputError(
                f"the actions {self.space} are unbounded, and a planner needs a range to search: "
                "give the environment's action_space finite low and high"
            )

    def encode(self, actions: Any) -> np.ndarray:
        """Check `[N, ...]` actions of the environment, and return them as `[N, size]`."""
        if not self.discrete:
            return checks.batch("actions", actions, self.space.shape).reshape(-1, self.size)
        values = checks.batch("actions", actions, ())
        one_hot = values[:, None] == self.start + np.arange(self.size)
        if not one_hot.any(axis=1).all():
            wrong = values[~one_hot.any(axis=1)][0]
            raise InputError(f"actions must be whole numbers in {self.space}, got {wrong:g}")
        return one_hot.astype(np.float32)

    def decode(self, vectors: np.ndarray) -> np.ndarray:
        """`[N, size]` vectors as actions that lie in the space."""
        if self.discrete:
            return (self.start + vectors.argmax(axis=-1)).astype(self.space.dtype)
        actions = vectors.reshape(-1, *self.space.shape).astype(self.space.dtype)
        return np.clip(actions, self.space.low, self.space.high)


def random_actions(space: gym.Space, count: int, rng: np.random.Generator) -> list[Any]:
    """Draws that depend on `rng` alone, not on the history of the space's own generator."""
    space.seed(int(rng.integers(2**31)))
    return [space.sample() for _ in range(count)]


def _name(space: gym.Space) -> str:
    text = " ".join(str(space).split())
    return text if len(text) <= 80 else f"{text[:77]}..."
