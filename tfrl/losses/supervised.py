"""Per-sample losses for fitting models."""

import tensorflow as tf
import tensorflow_probability as tfp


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
    log_prob = tfp.distributions.Normal(mean, tf.sqrt(variance)).log_prob(target)
    return -tf.reduce_mean(log_prob, axis=-1)
