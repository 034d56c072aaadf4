"""The two terms of a VAE's evidence lower bound."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

LIKELIHOODS = ("bernoulli", "continuous_bernoulli", "gaussian")
_GAUSSIAN_STD = 0.1
_LOG_STD_BOUNDS = (-10.0, 4.0)


def posterior(mean: tf.Tensor, log_std: tf.Tensor) -> tfp.distributions.Normal:
    """The latents `[B, Z]` of each picture. The scale is bounded, so that the loss stays finite."""
    mean.shape.assert_is_compatible_with(log_std.shape)
    return tfp.distributions.Normal(mean, tf.exp(tf.clip_by_value(log_std, *_LOG_STD_BOUNDS)))


def kl_from_prior(latents: tfp.distributions.Normal) -> tf.Tensor:
    """The divergence of each latent from the standard normal, in nats, `[B, Z]`."""
    return latents.kl_divergence(tfp.distributions.Normal(0.0, 1.0))


def pixel_distribution(likelihood: str, outputs: tf.Tensor) -> tfp.distributions.Distribution:
    """Each pixel's distribution, given the decoder's `outputs`: logits, or a Gaussian's mean."""
    if likelihood == "gaussian":
        return tfp.distributions.Normal(outputs, _GAUSSIAN_STD)
    if likelihood == "continuous_bernoulli":
        return tfp.distributions.ContinuousBernoulli(logits=outputs)
    return tfp.distributions.Bernoulli(logits=outputs)


def log_likelihood(likelihood: str, outputs: tf.Tensor, pictures: tf.Tensor) -> tf.Tensor:
    """The log-likelihood of `pictures` `[B, H, W, C]` in [0, 1], summed over pixels, `[B]`."""
    outputs.shape.assert_is_compatible_with(pictures.shape)
    if likelihood == "bernoulli":  # Its `log_prob`, with one softplus in place of two.
        return tf.reduce_sum(pictures * outputs - tf.nn.softplus(outputs), [1, 2, 3])
    return tf.reduce_sum(pixel_distribution(likelihood, outputs).log_prob(pictures), [1, 2, 3])


def output_for(likelihood: str, mean: np.ndarray) -> np.ndarray:
    """The decoder's output under which pixels have about this mean, short of black and white."""
    if likelihood == "gaussian":
        return mean
    mean = np.clip(mean, 0.01, 0.99)
    if likelihood == "continuous_bernoulli":
        return np.clip(1 / (1 - mean) - 1 / mean, -10, 10)
    return np.log(mean / (1 - mean))
