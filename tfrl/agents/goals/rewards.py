"""Rewards for reaching goals: sparse, by distance, in hindsight, or against a sibling."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfrl import trees
from tfrl.agents.goals.settings import GoalSettings
from tfrl.errors import InputError
from tfrl.types import SIDES, Episode


def distance(points: ArrayLike, others: ArrayLike) -> np.ndarray:
    """Euclidean, between `[T, ...]` goals."""
    gaps = np.subtract(points, others, dtype=float)
    return np.sqrt(np.square(gaps).reshape(len(gaps), -1).sum(axis=1))


def shaping(kind: str, path: Episode, anti_goal: np.ndarray | None = None) -> np.ndarray:
    """`[T]` rewards for being near the goal, and with an `anti_goal`, nearer to it than to that."""

    def closeness(obs: Mapping[str, np.ndarray]) -> np.ndarray:
        away = 0.0 if anti_goal is None else distance(obs["achieved_goal"], anti_goal)
        return away - distance(obs["achieved_goal"], path["observations"]["desired_goal"])

    after = closeness(path["next_observations"])
    if kind == "dense_diff":
        return after - closeness(path["observations"])
    is_paid = kind == "dense" or path["terminated"] | path["truncated"]
    return np.minimum(after, 0.0) * is_paid


def kept_siblings(
    ends: np.ndarray, goal: np.ndarray, succeeded: Sequence[bool], epsilon: float | None
) -> list[bool]:
    """Which of two episodes to learn from, by their `[2, G]` achieved points.

    The farther from the goal always counts. On a tie, the second is the closer.
    """
    first, second = distance(ends, goal)
    are_near = epsilon is None or distance(ends[:1], ends[1:])[0] < epsilon
    return [bool(i == int(first < second) or succeeded[i] or are_near) for i in range(2)]


def later_steps(length: int, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a step and one at or after it: up to `count` distinct ones for each step."""
    steps, picks = np.arange(length), np.full((count, length), -1)
    for i in range(count):  # Floyd's sampling without replacement, for all steps at once.
        top = length - steps - count + i
        drawn = rng.integers(np.maximum(top, 0) + 1)
        picks[i] = np.where((top < 0) | (picks == drawn).any(axis=0), top, drawn)
    own = np.broadcast_to(steps, picks.shape)[picks >= 0]
    return own, own + picks[picks >= 0]


class GoalRewards:
    """Replaces the rewards and endings of paths whose observations hold the two goals.

    A path may have `spans`, the environment steps that each of its own took, and `reached`, whether
    the goal was met within each. The results have `hidden` and `next_hidden`, which only a critic
    may see: any anti-goal, and under terminal shaping the share of `horizon` that has passed.

    Args:
        config: with its radius and ending filled in.

    Attributes:
        hidden_size: the width of `hidden`.
    """

    def __init__(self, config: GoalSettings, goal_size: int, horizon: int) -> None:
        self._config, self._horizon = config, horizon
        self.hidden_size = goal_size * (config.reward == "rivalry") + config.pays_at_the_end
        self._waiting: dict[bytes, Episode] = {}  # For their siblings, by start and goal.
        self._has_paired = False

    def relabelled(self, path: Episode, copies: int, rng: np.random.Generator) -> list[Episode]:
        """What there is to learn from, now that one of `copies` environments has ended `path`."""
        config = self._config
        path = {"reached": self.reaches(path["next_observations"], path["observations"])} | path
        if config.reward == "rivalry":
            return self._rivals(path, copies)
        if config.copies:
            return [self._paid(path), *self._hindsight(path, rng)]
        return [self._paid(path)]

    def reaches(
        self, obs: Mapping[str, np.ndarray], aiming: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Whether each of `obs` meets the desired goal of `aiming`."""
        radius = self._config.success_radius or 0.0
        return distance(obs["achieved_goal"], aiming["desired_goal"]) <= radius

    def get_state(self) -> dict[str, Any]:
        return {"waiting": copy.deepcopy(self._waiting), "has_paired": self._has_paired}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._waiting, self._has_paired = copy.deepcopy(state["waiting"]), state["has_paired"]

    def _paid(self, path: Episode, anti_goal: np.ndarray | None = None) -> Episode:
        config, path, length = self._config, dict(path), len(path["reached"])
        rewards = path["reached"].astype(float)
        if config.reward in ("distance", "rivalry"):
            rewards += shaping(config.shaping, path, anti_goal)
        ends = (
            path["truncated"] if config.pays_at_the_end else path["reached"] & config.success_ends
        )
        hidden = np.zeros((length + 1, self.hidden_size), np.float32)
        spans = path.pop("spans", np.ones(length))  # Whatever its span, a step is discounted once.
        if anti_goal is not None:
            hidden[:, : len(anti_goal)] = anti_goal
        if config.pays_at_the_end:
            hidden[1:, -1] = spans.cumsum() / self._horizon
        path |= {"rewards": rewards, "terminated": path["terminated"] | ends}
        return path | {"hidden": hidden[:-1], "next_hidden": hidden[1:]}

    def _rivals(self, path: Episode, copies: int) -> list[Episode]:
        key = name_of(trees.row(path["observations"], 0))
        if key not in self._waiting:
            self._waiting[key] = path
            if len(self._waiting) > 8 * copies + 16:
                if not self._has_paired:
                    raise InputError(
                        "Sibling Rivalry needs two episodes from each start and goal, and none has "
                        "come twice: give the sampler the agent itself, and have the environment "
                        "draw both from self.np_random, which reset(seed=...) seeds"
                    )
                del self._waiting[next(iter(self._waiting))]  # Its sampler is gone.
            return []
        pair, self._has_paired = (self._waiting.pop(key), path), True
        goal, succeeded = path["observations"]["desired_goal"][0], [p["reached"][-1] for p in pair]
        ends = np.array([each["next_observations"]["achieved_goal"][-1] for each in pair])
        ends[succeeded] = goal
        kept = kept_siblings(ends, goal, succeeded, self._config.sibling_epsilon)
        return [self._paid(pair[i], ends[1 - i]) for i in range(2) if kept[i]]

    def _hindsight(self, path: Episode, rng: np.random.Generator) -> list[Episode]:
        steps, later = later_steps(len(path["reached"]), self._config.copies, rng)
        copies = trees.row(path, steps)
        goal = {"desired_goal": path["next_observations"]["achieved_goal"][later]}
        copies |= {side: copies[side] | goal for side in SIDES}
        if self._config.success_ends:
            copies["terminated"] = copies["terminated"] & ~copies["reached"]
            copies = trees.row(copies, ~self.reaches(copies["observations"], goal))
        if not len(copies["reached"]):
            return []
        copies["reached"] = self.reaches(copies["next_observations"], copies["observations"])
        return [self._paid(copies | {"truncated": np.ones_like(copies["reached"])})]


def name_of(obs: Any) -> bytes:
    """Equal for equal observations."""
    if isinstance(obs, dict | tuple):
        return b"".join(map(name_of, obs.values() if isinstance(obs, dict) else obs))
    return np.asarray(obs).tobytes()
