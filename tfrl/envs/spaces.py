"""Observations and actions as the float vectors that models and planners work on."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.errors import InputError

_AS_GOOD_AS_INFINITE = 1e18  # Some environments give the largest float in place of infinity.


def observation_size(space: gym.Space) -> int:
    """The length of an observation, which must be a vector."""
    if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
        raise InputError(
            f"unsupported observation space {space_name(space)}: models need a Box with one axis. "
            "Wrap the environment in gymnasium.wrappers.FlattenObservation, or in a wrapper that "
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
                f"unsupported action space {space_name(space)}: wrap the environment so that it "
                "takes a Box of floats or a Discrete"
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


class UnitActions:
    """Actions as networks see them: an index from 0, or a vector whose bounds are -1 and 1.

    An entry that lacks a bound is left as it is.

    Attributes:
        layout: the shape and dtype of one.
        centre, radius: an action is `centre + radius * unit`, within `low` and `high`.
    """

    def __init__(self, space: gym.Space) -> None:
        self._coder = coder = ActionCoder(space)
        self.space, self.discrete, self.size = coder.space, coder.discrete, coder.size
        self.start, self.low, self.high = coder.start, coder.low, coder.high
        self.layout: Any = ((), np.int32) if self.discrete else ((self.size,), np.float32)
        finite = has_bounds(coder.low, coder.high)
        self.bounded = bool(finite.all())
        low, high = np.where(finite, coder.low, -1), np.where(finite, coder.high, 1)
        self.centre, self.radius = (high + low) / 2, (high - low) / 2

    def encode(self, actions: Any) -> np.ndarray:
        """The environment's actions as `[N]` indices or `[N, size]` vectors."""
        if not self.discrete:
            offsets = self._coder.encode(actions) - self.centre
            return offsets / np.where(self.radius > 0, self.radius, 1)
        indices = np.subtract(actions, self.start) if self.start else np.asarray(actions)
        listed = indices.tolist()
        if indices.dtype.kind != "i" or min(listed) < 0 or max(listed) >= self.size:
            indices = self._coder.encode(actions).argmax(axis=1)
        return indices.astype(np.int32)

    def decode(self, unit: np.ndarray) -> np.ndarray:
        """Actions that lie in the space."""
        if self.discrete:
            return (unit + self.start if self.start else unit).astype(self.space.dtype)
        return self._coder.decode(self.centre + self.radius * unit)


def has_bounds(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which entries of a Box are bounded on both sides."""
    return np.abs(np.array([low, high], float)).max(axis=0) < _AS_GOOD_AS_INFINITE


def random_actions(space: gym.Space, count: int, rng: np.random.Generator) -> list[Any]:
    """Draws that depend on `rng` alone, not on the history of the space's own generator."""
    space.seed(int(rng.integers(2**31)))
    return [space.sample() for _ in range(count)]


def space_name(space: gym.Space) -> str:
    """A space in one short line."""
    text = " ".join(str(space).split())
    return text if len(text) <= 80 else f"{text[:77]}..."
