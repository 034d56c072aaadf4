"""Deep Q-learning (Mnih et al. 2015), with the double target of van Hasselt et al. 2016."""

from collections.abc import Sequence
from typing import ClassVar

import tensorflow as tf

from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.model_free.settings import (
    DQNSettings,
)
from tfrl.errors import InputError
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, means
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.buffer import Batch


class DQNLearner(ReplayLearner):
    """The policy's network gives the action values."""

    _config: DQNSettings

    def __init__(self, config: DQNSettings, policy: Network) -> None:
        super().__init__(config, policy)
        if config.target != "none":
            self.targets["policy"] = policy.twin()

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        """Algorithm 1 of the paper, for one batch."""
        # y = r + discount * Q'(s', argmax Q(s', a'))
        next_values = self.value_of(batch.next_obs)

        with self._training("policy") as minimise:  # (Q(s, a) - y)^2
            q = value.chosen(self.networks["policy"](batch.obs, training=True)[0], batch.actions)
            errors = value.td_errors(q, batch.rewards, batch.discounts, next_values)
            loss = self._loss(batch, errors)
            minimise(loss)

        self._move_target()
        return means(loss=loss, q=q), errors

    def value_of(self, obs: Sequence[tf.Tensor]) -> tf.Tensor:
        """The `[B]` values that targets bootstrap from."""
        online = self.networks["policy"]
        judging = self.targets.get("policy", online)(obs)[0]
        choosing = online(obs)[0] if self._config.double and self.targets else judging
        return value.double_value(choosing, judging)

    def _loss(self, batch: Batch, errors: tf.Tensor) -> tf.Tensor:
        losses = value.huber(errors) if self._config.huber else tf.square(errors)
        return tf.reduce_mean(batch.weights * losses)

    def _move_target(self) -> None:
        config = self._config
        is_due = self.descents["policy"].optimizer.iterations % config.target_every == 0
        self.move_targets(tf.cast(is_due, tf.float32) if config.target == "hard" else config.tau)


class DQN(OffPolicyAgent):
    """DQN, by default Double DQN, for Discrete actions. It explores epsilon-greedily.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        model: a Keras model from an observation to one value for each action. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay`, a `BonusReplay` or a `SetReplay`.
    """

    settings_type: ClassVar[type[DQNSettings]] = DQNSettings
    _serves = ("Discrete",)
    _config: DQNSettings
    learner: DQNLearner

    def _build_policy(self) -> NetworkPolicy:
        config = self._config
        if self._model is not None and (
            config.dueling
            or config.cameras > 1
            or self._backbone is not None
            or config.hidden_sizes != DQNSettings.hidden_sizes
        ):
            raise InputError(
                "a model replaces the whole network, so hidden_sizes, dueling, cameras and "
                "backbone would do nothing: build them into the model, or leave it out"
            )
        return self._new_policy("greedy", model=self._model, dueling=config.dueling)

    def _build_learner(self) -> DQNLearner:
        return DQNLearner(self._config, self._policy.network)
