"""Targets and losses for action values. B is the batch and A the number of actions."""

import tensorflow as tf

KERNEL_OFFSET = 1e-3  # Keeps the closeness of equal keys finite.


def chosen(values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """The entry of [B, A] `values` at each of [B] `actions`."""
    values.shape[:1].assert_is_compatible_with(actions.shape)
    return tf.reduce_sum(values * tf.one_hot(actions, values.shape[1]), axis=1)


def double_value(choosing: tf.Tensor, judging: tf.Tensor) -> tf.Tensor:
    """[B] values that `judging` gives the best actions of `choosing` (van Hasselt et al. 2016).

    Both are [B, A]. With the same tensor twice, this is its maximum.
    """
    choosing.shape.assert_is_compatible_with(judging.shape)
    return chosen(judging, tf.argmax(choosing, axis=1, output_type=tf.int32))


def soft_value(logits: tf.Tensor, values: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    """[B] expectation of `value - temperature * log probability`. Both arrays are [B, A]."""
    logits.shape.assert_is_compatible_with(values.shape)
    log_probs = tf.nn.log_softmax(logits)
    return tf.reduce_sum(tf.exp(log_probs) * (values - temperature * log_probs), axis=1)


def kernel_mean(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, present: tf.Tensor, prior: float
) -> tf.Tensor:
    """[B] means of `values`, weighted by the inverse squared distance of their keys.

    Args:
        queries: [B, D].
        keys: [B, P, D] neighbours of each query.
        values: [B, P].
        present: [B, P] 1 for a neighbour, and 0 for padding. Each row has at least one 1.
        prior: the weight of a further value of 0.
    """
    for other in (values, present):
        keys.shape[:2].assert_is_compatible_with(other.shape)
    distances = tf.reduce_sum(tf.square(keys - queries[:, None]), axis=2)
    closeness = present / (distances + KERNEL_OFFSET)
    return tf.reduce_sum(closeness * values, axis=1) / (tf.reduce_sum(closeness, axis=1) + prior)


def td_errors(
    values: tf.Tensor, rewards: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor
) -> tf.Tensor:
    """`values - (rewards + discounts * next_values)`, all [B]. The target gets no gradient."""
    for other in (rewards, discounts, next_values):  # Broadcasting would hide a wrong shape.
        values.shape.assert_is_compatible_with(other.shape)
    return values - tf.stop_gradient(rewards + discounts * next_values)


def huber(errors: tf.Tensor) -> tf.Tensor:
    """The square of errors within 1, continued as straight lines."""
    size = tf.abs(errors)
    return tf.where(size <= 1, tf.square(errors), 2 * size - 1)
