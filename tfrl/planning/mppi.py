"""Model-predictive path integral control, with the filter of Nagabandi et al. 2019."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfrl import checks
from tfrl.planning import noise
from tfrl.planning.base import Bounds, Objective, best_of, require_smoothable


@dataclasses.dataclass(frozen=True, kw_only=True)
class MPPI:
    """A `planner` for continuous actions, which averages plans by the softmax of their returns.

    Args:
        candidates: plans in each iteration.
        temperature: a plan whose return is lower by this much weighs 1/e as much.
        std: the spread of the noise, as a share of each action's range.
        smoothing: the share of each action that repeats the one before it in the plan.
    """

    candidates: int = 256
    iterations: int = 1
    temperature: float = 1.0
    std: float = 0.25
    smoothing: float = 0.1

    def __post_init__(self) -> None:
        checks.integers(1, candidates=self.candidates, iterations=self.iterations)
        checks.within("temperature", self.temperature, 0, ends="()")
        checks.within("std", self.std, 0, ends="()")
        checks.within("smoothing", self.smoothing, 0, 1, "[)")

    def plans_at_once(self, horizon: int, discrete: bool) -> int:
        require_smoothable(type(self).__name__, horizon, discrete)
        return self.candidates

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        envs, horizon, size = start.shape
        seeds, filter_ = noise.split(seed, self.iterations), _filter(horizon, self.smoothing)

        def iterate(i: tf.Tensor, mean: tf.Tensor, score: tf.Tensor) -> tuple[tf.Tensor, ...]:
            draws = noise.normal([envs, self.candidates, horizon, size], seeds[i])
            rough = mean[:, None] + self.std * (bounds.high - bounds.low) * draws
            plans = tf.clip_by_value(noise.along_time(rough, filter_), bounds.low, bounds.high)
            scores = objective(plans)
            best, top = best_of(plans, scores)
            weights = tf.nn.softmax((scores - top[:, None]) / self.temperature)
            mean = tf.reduce_sum(weights[:, :, None, None] * plans, axis=1)
            # The average itself is never scored, and may lie in a gap where rollouts fail.
            failed = tf.reduce_any(tf.math.is_inf(scores), axis=1)[:, None, None]
            return i + 1, tf.where(failed, best, mean), tf.maximum(score, top)

        first = (0, start, tf.fill([envs], -float("inf")))
        _, plan, score = tf.while_loop(lambda i, *_: i < self.iterations, iterate, first)
        return plan, score


def _filter(horizon: int, smoothing: float) -> np.ndarray:
    """The matrix of `y[t] = (1 - smoothing) * x[t] + smoothing * y[t - 1]`, with `y[0] = x[0]`."""
    rows = np.eye(horizon)
    for t in range(1, horizon):
        rows[t] = (1 - smoothing) * rows[t] + smoothing * rows[t - 1]
    return rows
