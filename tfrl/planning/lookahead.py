"""Scoring every short sequence of discrete actions, from action values and a transition model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf


def expand(
    obs: tf.Tensor,
    judge: Callable[[tf.Tensor], Sequence[tf.Tensor]],
    predict: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor],
    depth: int,
    discount: float,
) -> list[tf.Tensor]:
    """The whole tree of `depth` actions from each of N observations.

    The reward of a step is read off the values, as `Q(s, a) - discount * max Q(s')`. A sequence's
    return is thus its first value, less what each later action loses against the best.

    Args:
        judge: observations to `[B, A]` values and features.
        predict: observations, their features and one-hot actions to the next observations.

    Returns:
        The `[N, A ** depth]` returns, where the first action is the highest digit of the index.
        Then the predicted observations after t = 1 to `depth - 1` actions, `[N * A ** t, ...]`.
    """
    values, features = judge(obs)
    (count, actions), returns, predicted = values.shape, values, []
    for t in range(1, depth):
        taken = tf.tile(tf.eye(actions), [obs.shape[0], 1])
        obs = predict(tf.repeat(obs, actions, 0), tf.repeat(features, actions, 0), taken)
        values, features = judge(obs)
        loss = tf.reduce_max(values, axis=1, keepdims=True) - values
        returns = tf.reshape(returns, [-1, 1]) - discount**t * loss
        predicted.append(obs)
    return [tf.reshape(returns, [count, -1]), *predicted]


def best_plans(
    returns: np.ndarray, bonuses: Sequence[Any], actions: int, discount: float
) -> np.ndarray:
    """The `[N, depth]` best actions. `bonuses[t]` is `[N * A ** t, A]`, or else `None`."""
    for t, bonus in enumerate(bonuses):
        if bonus is not None:
            branches = returns.reshape(len(returns), actions ** (t + 1), -1)
            returns = branches + discount**t * bonus.reshape(len(returns), -1, 1)
    best = returns.reshape(len(returns), -1).argmax(axis=1)
    return np.stack(np.unravel_index(best, (actions,) * len(bonuses)), axis=1)
