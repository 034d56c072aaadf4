"""Random shooting."""

import dataclasses
import itertools

import tensorflow as tf

from tfrl.planning import noise
from tfrl.planning.base import Bounds, Objective, best_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomShooting:
    """Scores uniformly drawn plans once, or every discrete plan if there are few enough."""

    candidates: int

    def plans_at_once(self, horizon: int, discrete: bool) -> int:
        return self.candidates

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        envs, horizon, size = start.shape
        if not bounds.discrete:
            share = noise.uniform([envs, self.candidates, horizon, size], seed)
            plans = tf.minimum(bounds.low + share * (bounds.high - bounds.low), bounds.high)
        elif size**horizon <= self.candidates:
            every = tf.one_hot(list(itertools.product(range(size), repeat=horizon)), size)
            plans = tf.broadcast_to(every, [envs, *every.shape])
        else:
            plans = noise.one_hot(tf.fill(start.shape, 1.0 / size), self.candidates, seed)
        return best_of(plans, objective(plans))
