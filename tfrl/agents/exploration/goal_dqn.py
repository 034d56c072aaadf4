"""A DQN that begins each episode by going back to the frontier."""

import copy
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.agents.core.base import Leaves
from tfrl.agents.exploration.settings import GoalDQNSettings
from tfrl.agents.model_free.dqn import DQN, DQNLearner
from tfrl.errors import InputError
from tfrl.images.sheets import Album
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.goals import Routes
from tfrl.replay.kinds import BonusReplay, RankedReplay
from tfrl.replay.windows import WindowReplay
from tfrl.rewards.bonuses import BONUSES, CountBonus
from tfrl.rewards.counts import Counts
from tfrl.types import PolicyState

_UNDECIDED, _HANDED_OVER = -1, np.iinfo(np.int64).max
_UPDATES_AT_ONCE = 20
_REGRESSION: dict[str, Any] = {"target": "none", "optimizer": "adam", "learning_rate": 2e-3}


class GoalDQN(DQN):
    """Makes novel states goals, and trains an option for each from its replay.

    A training episode may run the latest options in turn, and then the main network. The policy is
    that network alone.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: by default `CountBonus()`. An option has arrived when the observation rounds to the
            same symbols as its goal. An `ICM` or an `RND` is added to the default.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    settings_type = GoalDQNSettings
    _takes = (*BONUSES, RankedReplay, BonusReplay)
    _default_bonus = CountBonus()
    _needs_windows = True
    _config: GoalDQNSettings
    _counts: Counts
    replay: WindowReplay
    _options: dict[int, dict[str, Any]]  # By number: its `goal` and `weights`.
    _acting: list[int]  # The options that chose the last actions, from `act` to `observe`.

    @property
    def option_outcomes(self) -> tuple[int, int]:
        """How often an option reached its goal, and how often its steps or its episode ran out."""
        return self._reached, self._failed

    def initial_state(self, n: int) -> PolicyState:
        """The number of the option that runs, and the steps that it has taken."""
        own = {"option": np.full(n, _UNDECIDED), "taken": np.zeros(n, np.int64)}
        return super().initial_state(n) | own

    def update(self) -> dict[str, float]:
        metrics = super().update()
        if metrics and (runs := self._reached + self._failed):
            metrics |= {"goals": self._goals, "options_reached": self._reached / runs}
        return metrics

    def get_state(self) -> dict[str, Any]:
        counters = (self._goals, self._goal_at, self._reached, self._failed)
        own = {"options": copy.deepcopy(self._options), "counters": counters}
        return super().get_state() | own | {"album": self._album.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._options, self._loaded = copy.deepcopy(state["options"]), -1
        self._goals, self._goal_at, self._reached, self._failed = state["counters"]
        self._album.set_state(state["album"])

    def _build_policy(self) -> NetworkPolicy:
        if not self._config.discount:
            raise InputError("a discount of 0 hides where episodes end from the options: raise it")
        return self._new_policy("greedy", dueling=self._config.dueling)

    def _build_learner(self) -> DQNLearner:
        self._options, self._acting = {}, []
        self._goals = self._goal_at = self._reached = self._failed = 0
        self._album = Album()
        # One network takes the weights of each option in turn, so nothing is compiled again.
        self._runner, self._loaded = self._policy.clone(), -1
        config = dataclasses.replace(self._config, **_REGRESSION)
        self._trainer = DQNLearner(config, self._runner.network)
        self._untrained = self._trainer.get_state()
        return super()._build_learner()

    def _keep(self, obs: Leaves, actions: np.ndarray, *outcome: Any) -> None:
        config, novelties = self._config, super()._keep(obs, actions, *outcome)
        self._count_cut_options(*outcome[1:])
        if (
            novelties is not None
            and self._steps - self._goal_at >= config.goal_state_interval
            and novelties.max() > config.goal_state_threshold * self._counts.highest
        ):
            self._add_option([leaf[[novelties.argmax()]] for leaf in obs])

    def _count_cut_options(
        self, next_obs: Leaves, terminated: np.ndarray, truncated: np.ndarray
    ) -> None:
        acting, self._acting = self._acting, []
        for i, (number, ended) in enumerate(zip(acting, terminated | truncated, strict=False)):
            if ended and number in self._options:
                last = self._counts.symbols([leaf[[i]] for leaf in next_obs])[0]
                arrived = np.array_equal(last, self._options[number]["goal"])
                self._reached, self._failed = self._reached + arrived, self._failed + (not arrived)

    def _add_option(self, obs: Leaves) -> None:
        config, symbols = self._config, self._counts.symbols
        goal = symbols(obs)
        routes = Routes(self.replay, symbols, goal[0], self._actions.size)
        if not routes.exist:  # It was the start of an episode.
            return
        self._options[self._goals] = {"goal": goal[0], "weights": self._trained_on(routes)}
        self._options.pop(self._goals - config.max_options, None)
        self._goals, self._goal_at = self._goals + 1, self._steps
        self._album.add(f"goal-{self._goals:04d}-step-{self._steps}", [symbols.pictures(obs)])

    def _trained_on(self, routes: Routes) -> dict[str, np.ndarray]:
        """The weights of an option. It starts as the main network, with all values at 0."""
        config, weights, self._loaded = self._config, self._policy.get_param_values(), -1
        layers = self._runner.network.by_layer(weights["weights"])
        for name in self._runner.last_layer:
            layers[name][...] = 0
        self._runner.set_params(weights)
        self._trainer.set_state(self._untrained)
        for done in range(0, config.goal_iters, _UPDATES_AT_ONCE):
            shape = (min(_UPDATES_AT_ONCE, config.goal_iters - done), config.batch_size)
            self._trainer.update(routes.sample(shape, self._rng), self._rng)
        return self._runner.get_param_values()

    def _explore(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        actions, state = super()._explore(leaves, state)
        numbers, taken = state["option"].copy(), state["taken"].copy()
        for i in np.flatnonzero(numbers == _UNDECIDED):
            # In the other episodes, the main network learns from its own mistakes on the way.
            numbers[i] = 0 if self._rng.random() < self._config.option_chance else _HANDED_OVER
        for i in np.flatnonzero(numbers != _HANDED_OVER):
            obs = [leaf[[i]] for leaf in leaves]
            numbers[i], taken[i] = self._running(self._counts.symbols(obs)[0], numbers[i], taken[i])
            if numbers[i] != _HANDED_OVER:
                if self._loaded != numbers[i]:
                    self._runner.set_params(self._options[numbers[i]]["weights"])
                    self._loaded = numbers[i]
                actions[i] = self._runner.outputs(obs, {})[0].argmax()
                taken[i] += 1
        self._acting = numbers.tolist()
        return actions, state | {"option": numbers, "taken": taken}

    def _running(self, symbols: np.ndarray, number: int, taken: int) -> tuple[int, int]:
        """The first option from `number` on that has yet to end, and its steps so far."""
        for each, option in self._options.items():
            if each >= number:
                steps = taken if each == number else 0
                if np.array_equal(symbols, option["goal"]):
                    self._reached += bool(steps)
                elif steps < self._config.max_option_steps:
                    return each, steps
                else:
                    self._failed += 1
        return _HANDED_OVER, 0

    def draw_pictures_into(self, folder: Path) -> None:
        super().draw_pictures_into(folder)
        self._album.write(folder / "goal_states")
