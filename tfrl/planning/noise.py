"""Stateless random numbers, in the forms that XLA computes fastest.

On a CPU, XLA's default generator is over ten times slower for a shape with several axes than
Philox is for the same count of numbers in a flat one.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf


def split(seed: tf.Tensor, count: int) -> tf.Tensor:
    """`count` independent seeds, `[count, 2]`."""
    bits = tf.random.stateless_uniform([2 * count], seed, None, None, tf.int32, alg="philox")
    return tf.reshape(bits, [count, 2])


def uniform(shape: Sequence[int], seed: tf.Tensor) -> tf.Tensor:
    """Uniform in [0, 1)."""
    return tf.reshape(tf.random.stateless_uniform([math.prod(shape)], seed, alg="philox"), shape)


def normal(shape: Sequence[int], seed: tf.Tensor) -> tf.Tensor:
    """Standard normal, cut at 5 standard deviations so that every draw is finite."""
    mass = math.erf(5 / math.sqrt(2))
    flat = uniform([math.prod(shape)], seed)  # With a short last axis, it takes four times as long.
    return tf.reshape(math.sqrt(2) * tf.math.erfinv(mass * (2.0 * flat - 1.0)), shape)


def coloured(shape: Sequence[int], beta: float, seed: tf.Tensor) -> tf.Tensor:
    """Standard normal `[M, N, H, A]`, whose power along H falls as `1 / frequency**beta`."""
    horizon = shape[2]
    # The constant term gets the power of the slowest wave.
    amplitudes = np.maximum(np.arange(horizon // 2 + 1), 1) ** (-beta / 2)
    mixing = np.fft.irfft(amplitudes * np.fft.rfft(np.eye(horizon)), horizon)
    return along_time(normal(shape, seed), mixing / np.linalg.norm(mixing[0]))


def along_time(plans: tf.Tensor, matrix: np.ndarray) -> tf.Tensor:
    """Multiply the steps of plans `[M, N, H, A]` by `matrix` `[H, H]`."""
    return tf.einsum("ts,mnsa->mnta", matrix.astype(np.float32), plans)


def one_hot(probabilities: tf.Tensor, count: int, seed: tf.Tensor) -> tf.Tensor:
    """`count` one-hot plans `[M, count, H, A]`, drawn from probabilities `[M, H, A]`."""
    envs, horizon, size = probabilities.shape
    edges = tf.cumsum(probabilities, axis=-1)[:, None, :, :-1]
    passed = uniform([envs, count, horizon, 1], seed) >= edges
    return tf.one_hot(tf.reduce_sum(tf.cast(passed, tf.int32), axis=-1), size)
