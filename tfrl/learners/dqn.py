"""Q-learning with a network (Mnih et al. 2015)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch


class DQNLearner(ReplayLearner):
    """The policy's network gives the action values."""

    def __init__(self, config: Any, policy: Network) -> None:
        super().__init__(config, policy)
        if config.target != "none":
            self.targets["policy"] = policy.twin()

    def value_of(self, obs: Sequence[tf.Tensor]) -> tf.Tensor:
        """The `[B]` values that targets bootstrap from."""
        online = self.networks["policy"]
        judging = self.targets.get("policy", online)(obs)[0]
        choosing = online(obs)[0] if self._config.double and self.targets else judging
        return value.double_value(choosing, judging)

    def _terms(self, batch: Batch) -> Metrics:
        return self._td_terms(batch, self.networks["policy"](batch.obs, True)[0])

    def _td_terms(self, batch: Batch, values: tf.Tensor) -> Metrics:
        taken, next_values = value.chosen(values, batch.actions), self.value_of(batch.next_obs)
        errors = value.td_errors(taken, batch.rewards, batch.discounts, next_values)
        losses = value.huber(errors) if self._config.huber else tf.square(errors)
        return {"loss": batch.weights * losses, "q": taken, "error": errors}

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        terms = self._descend("policy", self._terms, batch)
        self._move_target()
        return {name: tf.reduce_mean(terms[name]) for name in ("loss", "q")}, terms["error"]

    def _move_target(self) -> None:
        config = self._config
        is_due = self.descents["policy"].optimizer.iterations % config.target_every == 0
        self.move_targets(tf.cast(is_due, tf.float32) if config.target == "hard" else config.tau)
