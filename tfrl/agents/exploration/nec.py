"""Neural Episodic Control (Pritzel et al. 2017)."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.agents.core import replays
from tfrl.agents.core.base import Leaves, expected
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.exploration.settings import NECSettings
from tfrl.errors import InputError
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, means
from tfrl.losses import value
from tfrl.policies.episodic import EpisodicPolicy
from tfrl.replay.buffer import Batch, Store
from tfrl.replay.sets import digest
from tfrl.replay.writers import Columns, NStepWriter
from tfrl.rewards.bonuses import BONUSES
from tfrl.types import PolicyState

_ROWS_AT_ONCE = 256


class EpisodicLearner(ReplayLearner):
    """A batch's rewards are whole returns. Its extras are those of `value.kernel_mean`."""

    _config: NECSettings

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        keys, values, present = extras
        with self._training("policy") as minimise:
            (queries,) = self.networks["policy"](batch.obs, training=True)
            q = value.kernel_mean(queries, keys, values, present, self._config.nec_prior)
            errors = q - batch.rewards
            loss = tf.reduce_mean(batch.weights * tf.square(errors))
            minimise(loss)
        return means(loss=loss, q=q), errors


class NEC(OffPolicyAgent):
    """Looks action values up among the returns of similar states, so one success can be repeated.

    Its parameters are the embedding. `clone`, snapshots and `start_from` carry the returns too.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
    """

    settings_type = NECSettings
    _serves = ("Discrete",)
    _takes = BONUSES
    _config: NECSettings
    _policy: EpisodicPolicy

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"writer": self._writer.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._writer.set_state(state["writer"])

    def _build_policy(self) -> EpisodicPolicy:
        self._refuse_model()
        config = self._config
        floats = config.nec_neighbours * config.nec_embedding
        memory.require_batch(config.batch_size, floats, "batch_size or nec_neighbours")
        return EpisodicPolicy(
            self.env_info,
            config.hidden_sizes,
            config.activation,
            config.nec_embedding,
            config.nec_neighbours,
            config.dnd_size,
            config.nec_prior,
            backbone=self._backbone,
            cameras=config.cameras,
            seed=int(self._rng.integers(2**63)),
        )

    def _recognises_states(self) -> bool:
        return True

    def _build_replay(self) -> Store:
        if self._bonus and self._bonus.stale_limit is not None:
            raise InputError("NEC sums bonuses as it stores a return: leave stale_limit out")
        self._writer = NStepWriter(self._config.n_step, self._config.discount)
        whole_returns = dataclasses.replace(self._config, n_step=1)
        return replays.build(None, whole_returns, self._observations.leaves, self._actions)

    def _build_learner(self) -> EpisodicLearner:
        return EpisodicLearner(self._config, self._policy.network)

    def _intend(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        """Ties are drawn, because all values are 0 until the first reward."""
        values = self._hopeful(leaves, self._policy.values(leaves, touch=True))
        is_best = values == values.max(axis=1, keepdims=True)
        return (is_best + self._rng.random(values.shape)).argmax(axis=1), state

    def _keep(self, obs: Leaves, actions: np.ndarray, *outcome: Any) -> None:
        rewards, next_obs, *endings = outcome
        if self._counts:
            rewards = rewards + self._counts.config.beta * self._counts.observe(obs, actions)
        now = {f"obs_{i}": leaf for i, leaf in enumerate(obs)}
        after = {f"next_obs_{i}": leaf for i, leaf in enumerate(next_obs)}
        if written := self._writer.add(now, actions, rewards, after, *endings):
            rows = {name: np.concatenate([each[name] for each in written]) for name in written[0]}
            self._write([rows[name] for name in now], [rows[name] for name in after], rows)

    def _write(self, obs: Leaves, next_obs: Leaves, rows: Columns) -> None:
        policy, actions = self._policy, rows["actions"]
        returns = rows["rewards"] + rows["discounts"] * policy.values(next_obs).max(axis=1)
        for i, key in enumerate(policy.keys(obs)):
            name = digest([leaf[i] for leaf in obs])
            policy.dictionaries[actions[i]].write(name, key, returns[i], self._config.nec_alpha)
        ended = np.ones(len(actions), bool)
        self.replay.add(obs, actions, returns, obs, ended, ended)

    def _adapt_if_due(self, batches: Batch, since: int) -> None:
        """New statistics move every key. So they come as the steps double, with new keys."""
        standardiser, replay = self.standardiser, self.replay
        is_due = since.bit_length() < self._steps.bit_length() or not standardiser.count
        if not (is_due and standardiser.is_on):
            return
        if len(replay) < standardiser.count / 2:  # Those of a longer run, from `start_from`.
            return
        places, was_identity = np.arange(len(replay)), standardiser.is_identity
        parts = np.split(places, places[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
        for part in parts:
            self._adapt(replay.observations("obs", part))
        if was_identity and standardiser.is_identity:
            return
        keys: dict[bytes, np.ndarray] = {}
        for part in parts:
            obs = replay.observations("obs", part)
            names = [digest([leaf[i] for leaf in obs]) for i in range(len(part))]
            keys.update(zip(names, self._policy.keys(obs), strict=True))
        self._policy.move_keys(keys)

    def _extras(self, batches: Batch, places: np.ndarray) -> list[np.ndarray]:
        queries = self._policy.keys([x.reshape(-1, *x.shape[2:]) for x in batches.obs])
        shape = (len(queries), self._config.nec_neighbours)
        keys = np.zeros((*shape, queries.shape[1]), np.float32)
        values, present = np.zeros((2, *shape), np.float32)
        for action, dictionary in enumerate(self._policy.dictionaries):
            if len(rows := np.flatnonzero(batches.actions == action)):
                found = np.s_[rows, : len(dictionary)]
                keys[found], values[found] = dictionary.neighbours(queries[rows])
                present[found] = 1
        return [x.reshape(*places.shape, *x.shape[1:]) for x in (keys, values, present)]

    def take_networks_of(self, other: object) -> None:
        """And the dictionaries, without which the keys mean nothing."""
        theirs = expected(
            other.policy if isinstance(other, NEC) else other, EpisodicPolicy
        ).dictionaries
        if (largest := max(map(len, theirs))) > self._config.dnd_size:
            raise InputError(f"a dictionary has {largest} keys, which is more than dnd_size")
        super().take_networks_of(other)
        for ours, dictionary in zip(self._policy.dictionaries, theirs, strict=True):
            ours.set_state(dictionary.get_state())
