"""Scoring every short sequence of discrete actions, from action values and a transition model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

_CREDIBLE_SHARE = 0.5  # Below 1, because pseudo-counts are inexact.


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


def reconciled(counts: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Hold the counts of predicted observations against those of the actions that lead to them.

    What follows an action has been seen about as often as that action was tried. A predicted
    observation that never occurs is never counted, so its optimism would never fade. Visits that
    are missing are therefore credited, evenly over the actions.

    Args:
        counts: `[N * A ** t, A]` for each t from 0.

    Returns:
        The counts with that credit. Then, for each t from 1, which predictions are in doubt.
    """
    credited, doubted = [counts[0]], []
    for own in counts[1:]:
        tried, seen = credited[-1].ravel(), own.sum(axis=1)
        credited.append(own + np.maximum(tried - seen, 0)[:, None] / own.shape[1])
        doubted.append(seen < _CREDIBLE_SHARE * tried)
    return credited, doubted


def cut_short(plans: np.ndarray, doubted: Sequence[np.ndarray], actions: int) -> np.ndarray:
    """The `[N, depth]` plans, with -1 from the first action chosen for a prediction in doubt."""
    nodes, holds = np.arange(len(plans)), np.ones(plans.shape, bool)
    for t, doubts in enumerate(doubted):
        nodes = nodes * actions + plans[:, t]
        holds[:, t + 1] = holds[:, t] & ~doubts[nodes]
    return np.where(holds, plans, -1)
