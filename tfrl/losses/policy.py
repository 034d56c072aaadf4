"""Log-probabilities and policy losses. B is the batch and A the size of an action."""

import math

import tensorflow as tf

from tfrl.losses.value import chosen

LOG_STD_RANGE = (-20.0, 2.0)
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def squashed_sample(outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Draw `tanh(mean + std * noise)`.

    Args:
        outputs: [B, 2A] means, then log standard deviations.
        noise: [B, A] standard normal numbers.

    Returns:
        [B, A] actions and their [B] log-probabilities, which stay finite where tanh saturates.
    """
    mean, log_std = mean_and_log_std(outputs)
    mean.shape.assert_is_compatible_with(noise.shape)
    drawn = mean + tf.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - drawn - tf.nn.softplus(-2 * drawn))  # log(1 - tanh^2)
    log_probs = -0.5 * tf.square(noise) - log_std - _LOG_ROOT_TWO_PI - log_slope
    return tf.tanh(drawn), tf.reduce_sum(log_probs, axis=1)


def categorical_entropy(logits: tf.Tensor) -> tf.Tensor:
    """[B] entropies of [B, A] logits."""
    log_probs = tf.nn.log_softmax(logits)
    return -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1)


def categorical(outputs: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[B] log-probabilities of [B] indices under [B, A] logits, and [B] entropies."""
    return chosen(tf.nn.log_softmax(outputs), actions), categorical_entropy(outputs)


def gaussian(outputs: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same for [B, A] actions, under [B, 2A] means and log standard deviations."""
    mean, log_std = mean_and_log_std(outputs)
    mean.shape.assert_is_compatible_with(actions.shape)
    spread = tf.reduce_sum(log_std + _LOG_ROOT_TWO_PI, axis=1)
    distance = tf.reduce_sum(tf.square((actions - mean) * tf.exp(-log_std)), axis=1)
    return -0.5 * distance - spread, spread + 0.5 * mean.shape[1]


def beta(outputs: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same for a Beta distribution over (-1, 1), with concentrations `1 + softplus`."""
    import tensorflow_probability as tfp

    shares = tfp.distributions.Beta(*tf.split(1 + tf.nn.softplus(outputs), 2, axis=1))
    shares.batch_shape.assert_is_compatible_with(actions.shape)
    inside = tf.clip_by_value((actions + 1) / 2, 1e-6, 1 - 1e-6)
    return (
        tf.reduce_sum(shares.log_prob(inside) - math.log(2), axis=1),
        tf.reduce_sum(shares.entropy() + math.log(2), axis=1),
    )


def surrogate(log_ratios: tf.Tensor, advantages: tf.Tensor, clip: float | None) -> tf.Tensor:
    """PPO's loss for [B] log-ratios of new to old probability, and [B] advantages.

    At a ratio of 1, its gradient is that of REINFORCE.
    """
    log_ratios.shape.assert_is_compatible_with(advantages.shape)
    ratios = tf.exp(tf.minimum(log_ratios, 20.0))
    if clip is None:
        return -ratios * advantages
    return -tf.minimum(
        ratios * advantages, tf.clip_by_value(ratios, 1 - clip, 1 + clip) * advantages
    )


def mean_and_log_std(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean, log_std = tf.split(outputs, 2, axis=1)
    return mean, tf.clip_by_value(log_std, *LOG_STD_RANGE)
