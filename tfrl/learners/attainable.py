"""Double Q-learning for many rewards at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.networks.fast.packed import Packed
from tfrl.replay.buffer import Batch

_TAU = 0.1
_ROWS = (1, 8, 32)  # The batch sizes that are compiled for `gains`.


class _Descending(NamedTuple):
    learning_rate: float
    optimizer: str = "adam"
    max_grad_norm: float = 10.0
    weight_decay: float = 0.0


class AttainableLearner(ReplayLearner):
    """Learns what each reward could still give, as a mean for each step.

    The last leaf of a batch's observations holds their `[B, n]` rewards. An ending is taken to last
    for ever and to go on paying, or finishing a task would count as losing them all.

    The network learns only the gain over the state's own reward, which a view of the surroundings
    can tell when the reward is that of a whole board. It gives the no-op's gain, and every other
    action's gap from that: the gaps are what matters, and they are small.
    """

    _main = "values"

    def __init__(self, config: Any, network: Network, noop: int) -> None:
        super().__init__(_Descending(config.aux_learning_rate), network)
        self.targets["values"] = network.twin()
        self._discount, self._count, self._noop = config.aux_discount, config.n_rfn, noop
        self._huber = config.aux_huber
        self._valued = Packed(lambda *obs: [self._values(network, obs)])

    def gains(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """`[N, n, A]` action values, less the rewards of `obs`."""
        return self._valued.by_fitting_rows(_ROWS, *obs)

    def _values(self, network: Network, obs: Sequence[tf.Tensor]) -> tf.Tensor:
        outputs = tf.reshape(network(obs)[0], [obs[0].shape[0], self._count, -1])
        is_noop = tf.one_hot(self._noop, outputs.shape[2])
        return outputs[:, :, self._noop, None] + (1 - is_noop) * outputs

    def _terms(self, batch: Batch) -> Metrics:
        (*obs, rewards), (*next_obs, next_rewards) = batch.obs, batch.next_obs
        online, target, size = self.networks["values"], self.targets["values"], rewards.shape[0]

        def rows(network: Network, seen: Sequence[tf.Tensor]) -> tf.Tensor:
            return tf.reshape(self._values(network, seen), [size * self._count, -1])

        taken = value.chosen(rows(online, obs), tf.repeat(batch.actions, self._count))
        best = value.double_value(rows(online, next_obs), rows(target, next_obs))
        later = batch.discounts[:, None] * tf.reshape(best, [size, -1])
        wanted = self._discount * (next_rewards - rewards) + later
        errors = tf.reshape(taken, [size, -1]) - tf.stop_gradient(wanted)
        losses = self._huber * value.huber(errors / self._huber)
        return {"loss": tf.reduce_mean(losses, axis=1)}

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        losses = self._descend("values", self._terms, batch)["loss"]
        self.move_targets(_TAU)
        return {"loss": tf.reduce_mean(losses)}, losses
