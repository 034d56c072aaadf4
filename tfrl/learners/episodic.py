"""Training the embedding of episodic control."""

import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner
from tfrl.losses import value
from tfrl.replay.buffer import Batch


class EpisodicLearner(ReplayLearner):
    """A batch's rewards are whole returns. Its extras are those of `value.kernel_mean`."""

    def _terms(self, batch: Batch, *neighbours: tf.Tensor) -> Metrics:
        (queries,), (keys, values, present) = self.networks["policy"](batch.obs, True), neighbours
        taken = value.kernel_mean(queries, keys, values, present, self._config.nec_prior)
        errors = taken - batch.rewards
        return {"loss": batch.weights * tf.square(errors), "q": taken, "error": errors}

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        terms = self._descend("policy", self._terms, batch, *extras)
        return {name: tf.reduce_mean(terms[name]) for name in ("loss", "q")}, terms["error"]
