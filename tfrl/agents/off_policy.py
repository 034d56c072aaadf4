"""The composition of agents that explore, keep a replay, and learn from draws of it."""

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfrl import schedules
from tfrl.agents.base import ModelFreeAgent
from tfrl.learners.replay import ReplayLearner
from tfrl.replay.buffer import Batch, Replay
from tfrl.replay.selectors import Prioritized, Uniform
from tfrl.replay.writers import NStepWriter
from tfrl.types import PolicyState, Step


class OffPolicyAgent(ModelFreeAgent):
    """A subclass builds a learner, and may explore in a way of its own."""

    _learner: ReplayLearner
    _updated_at: int

    def initial_state(self, n: int) -> PolicyState:
        return {}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        outputs, _ = self._policy._outputs(self._observations.encode(obs), {})
        actions = self._policy._choose(outputs, deterministic)
        if not deterministic:
            actions, state = self._explore(actions, state)
            if self._steps < self._config.random_steps:
                actions = self._random(len(actions))
        return self._actions.decode(actions), state, {}

    def update(self) -> dict[str, float]:
        config = self._config
        since, self._updated_at = max(self._updated_at, config.random_steps), self._steps
        rounds = schedules.is_due(config.update_every, since, self._steps)
        if rounds < 1 or not len(self._replay):
            return {}
        batches, places = self._replay.sample(
            (rounds * config.updates, config.batch_size), self._rng
        )
        for transform in self._transforms:
            batches = transform(batches)
        metrics, errors = self._learner.update(batches, self._rng, self._rate_share())
        self._replay.selector.learned(places, errors)
        return metrics

    def get_state(self) -> dict[str, Any]:
        own = {"replay": self._replay.get_state(), "updated_at": self._updated_at}
        return super().get_state() | own

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._replay.set_state(state["replay"])
        self._updated_at = state["updated_at"]

    @abc.abstractmethod
    def _build_learner(self) -> ReplayLearner:
        """One for `_policy`."""

    def _build(self) -> None:
        config, selector = self._config, Uniform()
        if config.prioritized:
            shaping = (config.priority_alpha, config.priority_beta, config.priority_beta_steps)
            selector = Prioritized(config.buffer_size, *shaping)
        self._replay = Replay(
            self._observations.leaves,
            ((), np.int32) if self._actions.discrete else ((self._actions.size,), np.float32),
            config.buffer_size,
            NStepWriter(config.n_step, config.discount),
            selector,
        )
        self._transforms: list[Callable[[Batch], Batch]] = []  # Applied to each draw, in order.
        self._learner, self._updated_at = self._build_learner(), 0

    def _store(self, step: Step, rewards: np.ndarray) -> None:
        self._replay.add(
            self._observations.encode(step.observations),
            self._actions.encode(step.actions),
            rewards,
            self._observations.encode(step.next_observations),
            np.asarray(step.terminated, bool),
            np.asarray(step.truncated, bool),
        )

    def _explore(self, actions: np.ndarray, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        """Change the policy's unit actions."""
        return actions, state

    def _random(self, count: int) -> np.ndarray:
        if self._actions.discrete:
            return self._rng.integers(self._actions.size, size=count)
        return self._rng.uniform(-1, 1, (count, self._actions.size))
