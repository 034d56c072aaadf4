"""The policy gradient, with PPO's clipping (Schulman et al. 2017) or without."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrl.learners.base import Learner, Metrics
from tfrl.learners.descent import Descent
from tfrl.losses import policy as policy_losses
from tfrl.networks.fast.flat import Network
from tfrl.networks.fast.packed import Packed

_SCORES: dict[str, Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]] = {
    "categorical": policy_losses.categorical,
    "gaussian": policy_losses.gaussian,
    "beta": policy_losses.beta,
}
_ROWS_AT_ONCE = 256  # In `score`, which keeps one compiled program for rounds of any length.


class Sequences(NamedTuple):
    """S stretches of L steps, `[S, L, ...]`. Without a memory, L is 1."""

    actions: Any
    log_probs: Any  # Of the actions, when they were drawn.
    advantages: Any
    returns: Any  # What the critic should have said.
    ended: Any
    weights: Any  # 0 for padding.
    obs: list[Any]  # The network's inputs. A memory is read only at the first step.


class PolicyGradientLearner(Learner):
    """Trains the policy's network, and the critic within it, for all epochs in one call."""

    def __init__(self, config: Any, policy: Network, head: str) -> None:
        super().__init__(config, policy)
        self._network, self._score = policy, _SCORES[head]
        self._scored, self._fitted = Packed(self._scores), Packed(self._fit)

    def score(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        """Log-probabilities and values, `[2, T, N]`, for arrays that are `[T, N, ...]`."""
        rows = [each.reshape(-1, *each.shape[2:]) for each in (actions, *obs)]
        return self._scored.by_rows(_ROWS_AT_ONCE, *rows).T.reshape(2, *actions.shape[:2])

    def update(self, data: Sequences, picks: np.ndarray, rate_share: float) -> dict[str, float]:
        """One update for each row of `picks`, which holds the sequences of a batch."""
        scalars = np.stack(data[1:-1], axis=-1, dtype=np.float32)
        share, arrays = np.float32(rate_share), (scalars, data.actions, *data.obs)
        if self._network.suits_loops:
            return self._read(self._fitted(share, picks, *arrays))[0]
        whole = np.arange(picks.shape[1])[None]
        batches = ([array[rows] for array in arrays] for rows in picks)
        return self._read_all(self._fitted(share, whole, *batch) for batch in batches)[0]

    def _scores(self, actions: tf.Tensor, *obs: tf.Tensor) -> list[tf.Tensor]:
        outputs = self._network(obs)
        log_probs = self._score(outputs[0], actions)[0]
        values = outputs[1][:, 0] if self._config.critic else 0 * log_probs
        return [tf.stack([log_probs, values], axis=1)]

    def _fit(self, rate_share: Any, picks: Any, scalars: Any, actions: Any, *obs: Any) -> Any:
        def step(rows: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
            taken, numbers, *seen = (tf.gather(each, rows) for each in (actions, scalars, *obs))
            batch = Sequences._make([taken, *tf.unstack(numbers, axis=-1), seen])
            return self._step(batch, rate_share), tf.zeros([])

        return self._repeat(step, picks, rate_share)

    def _step(self, batch: Sequences, rate_share: tf.Tensor) -> Metrics:
        weight = self._config.entropy_weight
        return self.descents["policy"].minimize(lambda: self._loss(batch, weight))

    def _loss(self, batch: Sequences, entropy_weight: Any) -> tuple[tf.Tensor, Metrics]:
        config, outputs = self._config, self._unroll(batch)
        batch = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), batch)
        mean = functools.partial(_weighted_mean, batch.weights)
        log_probs, entropies = self._score(outputs[0], batch.actions)
        log_ratios = (log_probs - batch.log_probs) * batch.weights
        metrics = {
            "policy_loss": mean(policy_losses.surrogate(log_ratios, batch.advantages, config.clip)),
            "entropy": mean(entropies),
            "kl": mean(tf.math.expm1(tf.minimum(log_ratios, 20.0)) - log_ratios),
        }
        total = metrics["policy_loss"] - entropy_weight * metrics["entropy"]
        if config.critic:
            metrics["value_loss"] = mean(tf.square(outputs[1][:, 0] - batch.returns))
            total += config.value_weight * metrics["value_loss"]
        return total, metrics

    def _unroll(self, batch: Sequences) -> list[tf.Tensor]:
        """The network's outputs, `[S * L, ...]`. An ending clears the memory.

        Dropout and batch statistics stay off, as when acting, or ratios would not start at 1.
        """
        if not self._config.memory_size:
            return self._network([each[:, 0] for each in batch.obs])
        network, memory = self._network.bound(False), batch.obs[-1][:, 0]

        def step(before: list[tf.Tensor], now: list[tf.Tensor]) -> list[tf.Tensor]:
            *outputs, after = network([*now[:-1], before[-1]])
            return [*outputs, after * (1 - now[-1][:, None])]

        shapes = [each.shape[1:] for each in self._network.model.outputs[:-1]]
        start = [*(tf.zeros([memory.shape[0], *shape]) for shape in shapes), memory]
        steps = [_swapped(each) for each in (*batch.obs[:-1], batch.ended)]
        if self._network.suits_loops:
            outputs = tf.scan(step, steps, start, parallel_iterations=1)[:-1]
        else:
            rows: Any = map(list, zip(*map(tf.unstack, steps), strict=True))
            _, *results = itertools.accumulate(rows, step, initial=start)
            outputs = [tf.stack(each) for each in zip(*results, strict=True)][:-1]
        return [tf.reshape(_swapped(each), [-1, each.shape[-1]]) for each in outputs]


class SeparateCriticLearner(PolicyGradientLearner):
    """The critic is a network of its own, so it can have inputs after those of the policy.

    The weight of the entropy falls with the learning rate, or the policy would go on relying on its
    noise to hit a small goal, which its mean then misses.
    """

    def __init__(self, config: Any, policy: Network, critic: Network, head: str) -> None:
        super().__init__(config, policy, head)
        self._critic = self.networks["critic"] = critic
        self.descents["critic"] = Descent(critic.weights, config.learning_rate, config)
        self._values = Packed(lambda *obs: [critic(obs)[0][:, 0]])
        self._log_probs = Packed(lambda outputs, actions: self._score(outputs, actions)[:1])

    def values(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """`[N]`."""
        return self._values.by_rows(_ROWS_AT_ONCE, *obs)

    def log_probs(self, outputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[N]`, under the policy that gave `outputs`."""
        return self._log_probs.by_rows(_ROWS_AT_ONCE, outputs, actions)

    def _step(self, batch: Sequences, rate_share: tf.Tensor) -> Metrics:
        def value_loss() -> tuple[tf.Tensor, Metrics]:
            (values,) = self._critic([each[:, 0] for each in batch.obs])
            loss = _weighted_mean(batch.weights, tf.square(values - batch.returns))
            return loss, {"value_loss": loss}

        shown = batch._replace(obs=batch.obs[: len(self._network.model.inputs)])
        weight = self._config.entropy_weight * rate_share
        metrics = self.descents["policy"].minimize(lambda: self._loss(shown, weight))
        return metrics | self.descents["critic"].minimize(value_loss)


def _weighted_mean(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    weights.shape.assert_is_compatible_with(values.shape)
    return tf.math.divide_no_nan(tf.reduce_sum(weights * values), tf.reduce_sum(weights))


def _swapped(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, *range(2, len(x.shape))])
