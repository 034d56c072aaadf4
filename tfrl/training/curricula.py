"""Rules that move all copies of a `Curriculum` together. Their histories are saved with the run."""

import abc
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl import checks
from tfrl.abilities import Prepares
from tfrl.envs.source import EnvSource
from tfrl.envs.tasks.curriculum import Curriculum
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler
from tfrl.training.hooks import RunHook
from tfrl.types import Episode, Step

_LOOKBACK = 100  # The scores of a level that its slope is fitted to.
_UNKNOWN_PROGRESS = 0.2 / _LOOKBACK  # That of a level with fewer.
_LOTTERY, _MIDDLE, _STEEPNESS = 0.9, 0.47, 6 / 0.25


class Promotion(RunHook):
    """Advances `tfrl/BabyAI-v0` when enough of the last episodes on its newest level succeed.

    After the last level all are played alike, since the earlier ones fade while they are rare.
    """

    name = "promotion"

    def __init__(self, success_rate: float, episodes: int) -> None:
        self._success_rate, self._episodes = success_rate, episodes
        self._level = 0
        self._outcomes: list[bool] = []

    def begin(self, sampler: Sampler) -> None:
        sampler.call("advance_curriculum", 0)

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        for infos in (path["env_infos"] for path in step.paths):
            if infos["level"][-1] == self._level:
                self._outcomes = [*self._outcomes, bool(infos["success"][-1])][-self._episodes :]
        full = len(self._outcomes) == self._episodes
        if not full or sum(self._outcomes) / self._episodes < self._success_rate:
            return {}
        self._level, self._outcomes = self._level + 1, []
        if not all(sampler.call("advance_curriculum")):
            sampler.call("mix_levels")
        return {"curriculum/levels_passed": self._level}

    def get_state(self) -> dict[str, Any]:
        return {"level": self._level, "outcomes": list(self._outcomes)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._level, self._outcomes = state["level"], list(state["outcomes"])


class ByPerformance(RunHook, abc.ABC):
    """Sets the levels' chances from the scores of episodes (Wainwright and Eckersley 2019).

    While an agent is preparing, and its policy has yet to act, all levels are played alike.
    """

    name = "curriculum"

    def begin(self, sampler: Sampler) -> None:
        chances = self.distribution()
        if _is_preparing(sampler):
            chances = np.full(len(chances), 1 / len(chances))
        sampler.call("set_distribution", chances)

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        if not step.paths:
            return {}
        if _is_preparing(sampler):
            self.begin(sampler)
            return {}
        before = self.distribution()
        for path in step.paths:
            self.record(int(path["env_infos"]["level"][-1]), _score(path))
        sampler.call("set_distribution", chances := self.distribution())
        if np.array_equal(before, chances):
            return {}
        return {f"curriculum/chance_{level}": chance for level, chance in enumerate(chances)}

    @abc.abstractmethod
    def record(self, level: int, score: float) -> None:
        """Take note of an episode."""

    @abc.abstractmethod
    def distribution(self) -> np.ndarray:
        """The chance of each level."""


class ByProgress(ByPerformance):
    """Prefers the levels whose scores rise fastest.

    The chances are a softmax of the slopes, in units of their mean size. In units of the smallest,
    as in the original, one flat level would give all the chance to a single other.
    """

    def __init__(self, levels: int) -> None:
        self._scores: list[list[float]] = [[] for _ in range(levels)]

    def record(self, level: int, score: float) -> None:
        self._scores[level] = [*self._scores[level], score][-_LOOKBACK:]

    def distribution(self) -> np.ndarray:
        times = np.arange(_LOOKBACK) - (_LOOKBACK - 1) / 2
        progress: Any = [
            10 * times @ scores / (times @ times) if len(scores) == _LOOKBACK else _UNKNOWN_PROGRESS
            for scores in self._scores
        ]
        logits = np.maximum(progress, 0) / max(np.abs(progress).mean(), _UNKNOWN_PROGRESS)
        weights = np.exp(logits - logits.max())
        return weights / weights.sum()

    def get_state(self) -> dict[str, Any]:
        return {"scores": [list(scores) for scores in self._scores]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._scores = [list(scores) for scores in state["scores"]]


class ByStage(ByPerformance):
    """A good score on the newest level tends to open the next. A quarter of episodes go back."""

    def __init__(self, levels: int, seed: int) -> None:
        self._levels, self._stage, self._rng = levels, 0, checks.generator(seed)

    def record(self, level: int, score: float) -> None:
        chance = _LOTTERY * (1 + math.tanh(_STEEPNESS * (score - _MIDDLE) / 2)) / 2
        if level == self._stage < self._levels - 1 and self._rng.random() < chance:
            self._stage += 1

    def distribution(self) -> np.ndarray:
        at_most = 1 / np.arange(self._stage + 1, 0, -1) ** 2  # The chance of this level or lower.
        return np.pad(np.diff(at_most, prepend=0), (0, self._levels - 1 - self._stage))

    def get_state(self) -> dict[str, Any]:
        return {"stage": self._stage, "rng": self._rng.bit_generator.state}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._stage, self._rng.bit_generator.state = state["stage"], state["rng"]


def by_performance(rule: str, source: EnvSource, seed: int) -> ByPerformance:
    """The hook for the `curriculum` of `tfrl.train`."""
    checks.choice("curriculum", rule, ("progress", "staged"))
    ladder = source.inspected().unwrapped
    if not isinstance(ladder, Curriculum):
        raise InputError(
            f"a curriculum chooses among levels, and {ladder} has none: train on "
            'gym.make("tfrl.envs:tfrl/Ladder-v0", levels=[...]), or leave it out'
        )
    levels = len(ladder.distribution)
    return ByProgress(levels) if rule == "progress" else ByStage(levels, seed)


def _is_preparing(sampler: Sampler) -> bool:
    return isinstance(sampler.policy, Prepares) and sampler.policy.is_preparing


def _score(path: Episode) -> float:
    for key in ("performance", "success", "is_success"):
        if (last := path["env_infos"].get(key, [None])[-1]) is not None:
            return float(last) if math.isfinite(last) else 0.0
    raise InputError(
        "a curriculum needs each episode's score: put performance (0 to 1) or success in the info "
        "of its last step"
    )
