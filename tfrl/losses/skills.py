"""The objectives of skill discovery. B is the batch and K the number of skills."""

import math

import tensorflow as tf

from tfrl.losses.policy import mean_and_log_std


def information(logits: tf.Tensor, skills: tf.Tensor) -> tf.Tensor:
    """[B] `log q(skill) + log K` (Eysenbach et al. 2019), for [B, K] logits and one-hot skills."""
    logits.shape.assert_is_compatible_with(skills.shape)
    return tf.reduce_sum(skills * tf.nn.log_softmax(logits), axis=1) + math.log(skills.shape[1])


def latent_sample(outputs: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, Z] draws from [B, 2Z] means and log deviations, and each entry's KL from N(0, 1)."""
    mean, log_std = mean_and_log_std(outputs)
    kl = 0.5 * (tf.square(mean) + tf.exp(2 * log_std) - 1) - log_std
    return mean + tf.exp(log_std) * noise, kl


def nearest(encodings: tf.Tensor, codebook: tf.Tensor) -> tf.Tensor:
    """[B] rows of the [K, C] codebook that lie nearest to [B, C] encodings."""
    gaps = tf.reduce_sum(tf.square(encodings[:, None] - codebook), axis=2)
    return tf.argmin(gaps, axis=1, output_type=tf.int32)


def quantised(encodings: tf.Tensor, codebook: tf.Tensor, commitment: float) -> list[tf.Tensor]:
    """The nearest codes, whose gradient goes to the encodings, and the [B] loss that joins the two.

    After van den Oord et al. 2017.
    """
    codes = tf.one_hot(nearest(encodings, codebook), codebook.shape[0]) @ codebook
    fixed = tf.stop_gradient
    loss = tf.square(fixed(encodings) - codes) + commitment * tf.square(encodings - fixed(codes))
    return [encodings + fixed(codes - encodings), tf.reduce_sum(loss, axis=1)]
