"""What a planner is given, and what planners share.

Shapes: M environments, N candidate plans, H steps, A entries in an action.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import tensorflow as tf

Objective = Callable[[tf.Tensor], tf.Tensor]
"""Scores plans `[M, N, H, A]` as `[M, N]`. Higher is better, and a failed rollout is `-inf`."""


class Bounds(NamedTuple):
    """The actions to search: `low` and `high` are `[A]`. Discrete actions are one-hot."""

    low: tf.Tensor
    high: tf.Tensor
    discrete: bool


class Planner(Protocol):
    """An optimiser of action sequences, written in operations that XLA compiles."""

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Search from the guess `start` `[M, H, A]`, with the stateless `seed` `[2]`.

        Returns:
            The chosen plan `[M, H, A]` and the best score seen `[M]`.
        """


def best_of(plans: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each environment's best plan `[M, H, A]` and its score `[M]`."""
    index = tf.argmax(scores, axis=1, output_type=tf.int32)
    return tf.gather(plans, index, batch_dims=1), tf.reduce_max(scores, axis=1)
