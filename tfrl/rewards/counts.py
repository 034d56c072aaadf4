"""A bonus for states that have seldom been seen."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.observations import Leaf
from tfrl.envs.spaces import UnitActions
from tfrl.envs.symbols import Quantiser
from tfrl.errors import InputError
from tfrl.models.density import ContextTrees, CountTable, pseudo_counts
from tfrl.rewards.bonuses import CountBonus
from tfrl.rewards.visits import VisitMap

_OFFSET = 0.01  # Added to a count, so that a novelty stays below 10.
# The share of the highest novelty that is kept at each step. To untrained trees every symbol is
# new, which no later state can match, so their first novelties are soon forgotten.
_KEPT, _KEPT_AT_FIRST, _FIRST_STEPS = 0.9999, 0.9, 100
_TABLE_BITS = 20  # With more states than this allows, a table would grow at every step.
_BINNED_ENTRIES = 4  # Of a Box action. Each is counted as low, middle or high.


def novelty_of(counts: np.ndarray) -> np.ndarray:
    """The bonus at a `beta` of 1."""
    return 1 / np.sqrt(counts + _OFFSET)


def _uses_trees(density: str, symbols: Quantiser) -> bool:
    if symbols.levels is None:
        if density == "cts":
            raise InputError("whole-number features have no range for 'cts': use density='table'")
        return False
    is_small = len(symbols.shape) == 1 and (
        symbols.shape == (1,) or symbols.shape[0] * math.log2(symbols.levels) <= _TABLE_BITS
    )
    return density == "cts" or (density == "auto" and not is_small)


class Counts:
    """Pseudo-counts of states, or of pairs of a state and an action. Only `observe` changes them.

    Observations are their leaves, and actions are in the form of `UnitActions`.

    Attributes:
        highest: a running maximum of the novelties that `observe` gave.
    """

    def __init__(
        self, config: CountBonus, space: gym.Space, leaves: Sequence[Leaf], actions: UnitActions
    ) -> None:
        self.config, self.highest = config, 0.0
        self.symbols = Quantiser(space, leaves, config.levels, config.picture_size, config.features)
        self.by_action = config.per_action or bool(config.optimism)
        self._discrete, shape = actions.discrete, self.symbols.shape
        kinds = actions.size if actions.discrete else 3 ** min(actions.size, _BINNED_ENTRIES)
        self._groups = kinds if self.by_action else 1
        uses_trees = _uses_trees(config.density, self.symbols)
        self._model = (
            ContextTrees(shape, self.symbols.levels, self._groups)
            if uses_trees
            else CountTable(self._groups)
        )
        self._first_steps = _FIRST_STEPS if uses_trees else 0  # Those that are left.
        self._map = VisitMap(shape)

    def observe(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        """Count `[N]` steps in turn, and return the novelty that each had."""
        symbols = self.symbols(obs)
        self._map.add(symbols)
        densities = list(map(self._model.learn, symbols, self._group(actions).tolist()))
        novelties = novelty_of(pseudo_counts(*np.concatenate(densities, axis=1)))
        for novelty in novelties.tolist():
            kept = _KEPT_AT_FIRST if self._first_steps else _KEPT
            self.highest = max(kept * self.highest, novelty)
            self._first_steps = max(self._first_steps - 1, 0)
        return novelties

    def of(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        """The `[N]` counts."""
        return pseudo_counts(*self._model.query(self.symbols(obs), self._group(actions)))

    def novelty(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        return novelty_of(self.of(obs, actions))

    def log_density(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        return self._model.query(self.symbols(obs), self._group(actions))[0]

    def optimism(self, obs: Sequence[np.ndarray], actions: np.ndarray | None = None) -> np.ndarray:
        """What to add to the values of `[N, M, ...]` actions, or else of all discrete ones."""
        terms = self.optimism_at(self.of_each_action(obs))
        return terms if actions is None else np.take_along_axis(terms, self._group(actions), 1)

    def of_each_action(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """The `[N, A]` counts."""
        return self._of_groups(self.symbols(obs))

    def optimism_at(self, counts: np.ndarray) -> np.ndarray:
        """What to add to the values of actions with these `[N, A]` counts."""
        terms = self.config.optimism * novelty_of(counts)
        if self.config.ucb:
            terms *= np.sqrt(2 * np.log(np.maximum(counts.sum(axis=1, keepdims=True), 1)))
        return terms

    def draw(self, path: Path) -> None:
        """Write the maps of visits, and of the present novelty as the mean over any actions."""
        self._map.draw(path, lambda symbols: novelty_of(self._of_groups(symbols)).mean(axis=1))

    def get_state(self) -> dict[str, Any]:
        parts = {"model": self._model.get_state(), "map": self._map.get_state()}
        return parts | {"highest": self.highest, "first_steps": self._first_steps}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._model.set_state(state["model"])
        self._map.set_state(state["map"])
        self.highest, self._first_steps = state["highest"], state["first_steps"]

    def _group(self, actions: np.ndarray) -> np.ndarray:
        if not self.by_action:
            return np.zeros(len(actions), np.intp)
        if self._discrete:
            return actions
        bins = np.digitize(actions[..., :_BINNED_ENTRIES], (-1 / 3, 1 / 3))
        return bins @ 3 ** np.arange(bins.shape[-1])

    def _of_groups(self, symbols: np.ndarray) -> np.ndarray:
        groups = np.tile(np.arange(self._groups), len(symbols))
        densities = self._model.query(symbols.repeat(self._groups, axis=0), groups)
        return pseudo_counts(*densities).reshape(-1, self._groups)
