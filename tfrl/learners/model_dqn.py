"""Q-learning and a transition model, on one set of features."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.descent import Descent
from tfrl.learners.dqn import DQNLearner
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch


class ModelDQNLearner(DQNLearner):
    """The one extra of a batch is the observation a single step after each of its own.

    Args:
        policy: gives values and features.
        scale: gives the factors that bring an observation to unit size.
    """

    def __init__(
        self, config: Any, policy: Network, head: Network, scale: Callable[[], tf.Tensor | float]
    ) -> None:
        super().__init__(config, policy)
        self.networks["transition"], self._scale = head, scale
        self.descents["transition"] = Descent(head.weights, config.learning_rate, config)

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        weights, share = [d.weights.value for d in self.descents.values()], self._config.model_loss
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            values, features = self.networks["policy"](batch.obs, True)
            terms = self._td_terms(batch, values)
            action = tf.one_hot(batch.actions, values.shape[1])
            (predicted,) = self.networks["transition"]([*batch.obs, features, action], True)
            missed = (predicted - tf.cast(extras[0], tf.float32)) * self._scale()
            metrics = {name: tf.reduce_mean(terms[name]) for name in ("loss", "q")}
            metrics["model_loss"] = tf.reduce_mean(tf.square(missed))
            loss = (1 - share) * metrics["loss"] + share * metrics["model_loss"]
        for descent, gradient in zip(
            self.descents.values(), tape.gradient(loss, weights), strict=True
        ):
            descent.apply(gradient)
        self._move_target()
        return metrics, terms["error"]
