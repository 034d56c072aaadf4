"""The base of learners that update from batches of transitions."""

import abc
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrl.device import Compiled
from tfrl.learners.base import Learner, Metrics
from tfrl.learners.descent import Descending
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch


class ReplayLearner(Learner, abc.ABC):
    """A subclass writes `_step`, out of `_training` and `move_targets`.

    Attributes:
        noise_shape: that of the standard normal numbers that it needs for each transition.
    """

    noise_shape: tuple[int, ...] = ()

    def __init__(self, config: Descending, policy: Network) -> None:
        super().__init__(config, policy)
        self._compiled = Compiled(self._updates).packed

    def update(
        self,
        batches: Batch,
        rng: np.random.Generator,
        rate_share: float = 1.0,
        extras: Sequence[np.ndarray] = (),
    ) -> tuple[dict[str, float], np.ndarray]:
        """One update for each of K batches, `[K, B, ...]`. Returns metrics and `[K, B]` errors.

        Args:
            extras: further `[K, B, ...]` arrays for `_step`, which come before any noise.
        """
        self._leaves = len(batches.obs)
        shape, share = batches.rewards.shape, np.array(rate_share)
        arrays = [batches.actions, batches.rewards, batches.discounts, batches.weights]
        arrays += [*batches.obs, *batches.next_obs, *extras]
        if self.noise_shape:
            arrays.append(rng.standard_normal((*shape, *self.noise_shape), np.float32))
        if self.networks[self._main].suits_loops:
            metrics, errors = self._read(self._compiled(share, *arrays))
        else:
            rows = ([array[k : k + 1] for array in arrays] for k in range(shape[0]))
            metrics, errors = self._read_all(self._compiled(share, *row) for row in rows)
        return metrics, errors.reshape(shape)

    @abc.abstractmethod
    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        """Update from one batch, and return metrics and each transition's error."""

    def _updates(self, rate_share: tf.Tensor, *arrays: tf.Tensor) -> list[tf.Tensor]:
        actions, rewards, discounts, weights, *rest = arrays
        leaves = self._leaves
        obs, next_obs = list(rest[:leaves]), list(rest[leaves : 2 * leaves])
        inputs = (Batch(obs, actions, rewards, next_obs, discounts, weights), *rest[2 * leaves :])
        return self._repeat(lambda row: self._step(*row), inputs, rate_share)


def means(**terms: tf.Tensor) -> Metrics:
    """What to log of some terms of a loss."""
    return {name: tf.reduce_mean(each) for name, each in terms.items()}


def judge(
    critic: Network, obs: Sequence[tf.Tensor], actions: tf.Tensor, training: bool = False
) -> list[tf.Tensor]:
    """The `[B]` values of each of a critic's towers."""
    return [output[:, 0] for output in critic([*obs, actions], training)]


def td_errors(batch: Batch, taken: Sequence[tf.Tensor], next_values: tf.Tensor) -> tf.Tensor:
    """`[towers, B]`: the values of the `taken` actions less their targets, which are constant."""
    return tf.stack(
        [value.td_errors(q, batch.rewards, batch.discounts, next_values) for q in taken]
    )
