"""The cross-entropy method."""

import dataclasses

import tensorflow as tf

from tfrl.planning import noise
from tfrl.planning.base import Bounds, Objective, best_of

KEEP = 0.1  # Share of the old distribution that survives a refit.
_FLOOR = 0.05  # Share of a discrete distribution that stays uniform, so that no action dies out.
_TRUST = 0.5  # Share of the first discrete distribution that follows the warm start.


@dataclasses.dataclass(frozen=True, kw_only=True)
class CEM:
    """Refits a distribution over plans to its best samples. Every iteration always runs."""

    candidates: int
    elites: int
    iterations: int
    initial_std: float = 0.25  # Of continuous actions, as a share of their range.

    def plans_at_once(self, horizon: int, discrete: bool) -> int:
        return self.candidates

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        seeds = noise.split(seed, self.iterations)
        if bounds.discrete:
            return self._categorical(objective, start, seeds)
        return self._gaussian(objective, start, bounds, seeds)

    def _gaussian(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seeds: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        envs, horizon, size = start.shape

        def iterate(i: tf.Tensor, carry: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tuple]:
            mean, variance, best, best_score, failed = carry
            draws = noise.normal([envs, self.candidates, horizon, size], seeds[i])
            plans = mean[:, None] + tf.sqrt(variance)[:, None] * draws
            plans = tf.clip_by_value(plans, bounds.low, bounds.high)
            scores = objective(plans)
            elite_mean, elite_variance = elite_moments(plans, scores, self.elites)
            return i + 1, (
                KEEP * mean + (1 - KEEP) * elite_mean,
                KEEP * variance + (1 - KEEP) * elite_variance,
                *_better(best, best_score, plans, scores),
                failed | tf.reduce_any(tf.math.is_inf(scores), axis=1),
            )

        variance = tf.broadcast_to(
            tf.square(self.initial_std * (bounds.high - bounds.low)), start.shape
        )
        first = (start, variance, start, tf.fill([envs], -float("inf")), tf.fill([envs], False))
        mean, _, best, score, failed = tf.while_loop(self._unfinished, iterate, (0, first))[1]
        # The mean itself is never scored, and may lie in a gap where rollouts fail.
        return tf.where(failed[:, None, None], best, mean), score

    def _categorical(
        self, objective: Objective, start: tf.Tensor, seeds: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        envs, _, size = start.shape

        def iterate(i: tf.Tensor, carry: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tuple]:
            probabilities, best, best_score = carry
            floored = (1 - _FLOOR) * probabilities + _FLOOR / size
            plans = noise.one_hot(floored, self.candidates, seeds[i])
            scores = objective(plans)
            frequencies, _ = elite_moments(plans, scores, self.elites)
            probabilities = KEEP * probabilities + (1 - KEEP) * frequencies
            return i + 1, (probabilities, *_better(best, best_score, plans, scores))

        guess = start / tf.reduce_sum(start, axis=-1, keepdims=True)
        first = (_TRUST * guess + (1 - _TRUST) / size, start, tf.fill([envs], -float("inf")))
        _, best, score = tf.while_loop(self._unfinished, iterate, (0, first))[1]
        return best, score

    def _unfinished(self, i: tf.Tensor, _: object) -> tf.Tensor:
        return i < self.iterations


def elite_moments(plans: tf.Tensor, scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Mean and variance `[M, H, A]` of each environment's `count` best plans.

    Failed plans are left out, unless all have failed.
    """
    top, index = tf.math.top_k(scores, count)
    elites = tf.gather(plans, index, batch_dims=1)
    counted = tf.cast(tf.math.is_finite(top) | tf.math.is_inf(top[:, :1]), tf.float32)
    weights = (counted / tf.reduce_sum(counted, axis=1, keepdims=True))[:, :, None, None]
    mean = tf.reduce_sum(weights * elites, axis=1)
    return mean, tf.reduce_sum(weights * tf.square(elites - mean[:, None]), axis=1)


def _better(
    best: tf.Tensor, best_score: tf.Tensor, plans: tf.Tensor, scores: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    plan, score = best_of(plans, scores)
    return tf.where((score > best_score)[:, None, None], plan, best), tf.maximum(score, best_score)
