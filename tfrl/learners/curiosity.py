"""Models whose errors are a bonus for exploring."""

import abc
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.descent import Descent, minimize_all
from tfrl.learners.replay import ReplayLearner
from tfrl.networks.fast.flat import Network
from tfrl.networks.fast.packed import Packed
from tfrl.replay.buffer import Batch

_ROWS = (1, 8, 64)  # The batch sizes that are compiled for scoring.


class CuriosityLearner(ReplayLearner):
    """A subclass writes `_terms`."""

    _main = "embedding"

    def __init__(self, config: Any, embedding: Network) -> None:
        super().__init__(config, embedding)
        self._embedding, self._scored = embedding, Packed(self._errors)

    def errors(self, obs: Any, actions: np.ndarray, next_obs: Any) -> np.ndarray:
        """The `[N]` surprises of transitions."""
        return self._scored.by_fitting_rows(_ROWS, actions, *obs, *next_obs)

    @abc.abstractmethod
    def _terms(self, obs: Any, actions: tf.Tensor, next_obs: Any) -> Metrics:
        """Each transition's `loss`, and its `error`, which is the bonus."""

    def _errors(self, actions: tf.Tensor, *leaves: tf.Tensor) -> list[tf.Tensor]:
        half = len(leaves) // 2
        return [self._terms(leaves[:half], actions, leaves[half:])["error"]]

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        def loss() -> tuple[tf.Tensor, Metrics]:
            terms = self._terms(batch.obs, batch.actions, batch.next_obs)
            return tf.reduce_mean(terms["loss"]), terms

        terms = minimize_all(list(self.descents.values()), loss)
        return {name: tf.reduce_mean(each) for name, each in terms.items()}, terms["error"]


class ICMLearner(CuriosityLearner):
    """Pathak et al. 2017.

    Embeddings keep their length. Scaled to 1, the bonus did not widen the search of a maze.

    Args:
        forward: from an embedding and an action to the next embedding.
        inverse: from two embeddings to the action, or to logits if it is discrete.
    """

    def __init__(self, config: Any, embedding: Network, forward: Network, inverse: Network) -> None:
        super().__init__(config, embedding)
        for name, network in {"forward": forward, "inverse": inverse}.items():
            self.networks[name] = network
            self.descents[name] = Descent(network.weights, config.learning_rate, config)

    def _terms(self, obs: Any, actions: tf.Tensor, next_obs: Any) -> Metrics:
        now, after = (self._embedding(each)[0] for each in (obs, next_obs))
        (guess,) = self.networks["inverse"]([now, after])
        if actions.dtype.is_integer:
            actions = tf.one_hot(actions, guess.shape[1])
            inverse = -tf.reduce_sum(actions * tf.nn.log_softmax(guess), axis=1)
        else:
            inverse = tf.reduce_mean(tf.square(guess - actions), axis=1)
        (predicted,) = self.networks["forward"]([now, actions])
        error = tf.reduce_mean(tf.square(predicted - tf.stop_gradient(after)), axis=1)
        return {"loss": inverse + error, "error": error}


class RNDLearner(CuriosityLearner):
    """Burda et al. 2019. The embedding chases a `random` network, which never changes."""

    def __init__(self, config: Any, embedding: Network, random: Network) -> None:
        super().__init__(config, embedding)
        self.targets["embedding"] = random

    def _terms(self, obs: Any, actions: tf.Tensor, next_obs: Any) -> Metrics:
        gaps = self._embedding(next_obs)[0] - self.targets["embedding"](next_obs)[0]
        error = tf.reduce_mean(tf.square(gaps), axis=1)
        return {"loss": error, "error": error}
