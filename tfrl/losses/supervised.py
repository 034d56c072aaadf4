"""Per-sample losses for fitting models."""

import math

import tensorflow as tf


def squared_error(prediction: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """Mean squared error over the last axis: `[..., D]` twice gives `[...]`."""
    prediction.shape.assert_is_compatible_with(target.shape)  # Broadcasting would hide a fault.
    return tf.reduce_mean(tf.square(prediction - target), axis=-1)


def weighted_nll(
    mean: tf.Tensor, variance: tf.Tensor, targets: tf.Tensor, power: float
) -> tf.Tensor:
    """`gaussian_nll` less its constant, with each entry weighted by a fixed `variance**power`."""
    entries = 0.5 * (tf.square(mean - targets) / variance + tf.math.log(variance))
    return tf.reduce_mean(tf.stop_gradient(variance**power) * entries, axis=-1)


def cross_entropy(logits: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """Bernoulli loss in nats, averaged over the last axis: `[..., D]` twice gives `[...]`."""
    return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(target, logits), axis=-1)


def gaussian_nll(mean: tf.Tensor, variance: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """Negative log-likelihood in nats, averaged over the last axis: `[..., D]` gives `[...]`."""
    for other in (variance, target):
        mean.shape.assert_is_compatible_with(other.shape)
    std = tf.sqrt(variance)
    log_prob = -0.5 * tf.math.squared_difference(target / std, mean / std)
    log_prob -= 0.5 * math.log(2 * math.pi) + tf.math.log(std)
    return -tf.reduce_mean(log_prob, axis=-1)
