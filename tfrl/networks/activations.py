"""Activation functions by name."""

from collections.abc import Callable

import keras
import tensorflow as tf

from tfrl.errors import InputError

Activation = Callable[[tf.Tensor], tf.Tensor]

# A minimax fit of tanh(h) / h as a ratio of polynomials in h * h, highest power first. Its relative
# error is 2.6e-7 for |h| up to _FLAT, and beyond that tanh is within 1e-7 of -1 or 1.
_ABOVE = (1.096858066e-05, 2.908688257e-03, 1.288647445e-01, 1.0)
_BELOW = (2.312264464e-07, 2.326662832e-04, 2.364292534e-02, 4.621968165e-01, 1.0)
_FLAT = 8.5


def swish(x: tf.Tensor) -> tf.Tensor:
    """`x * sigmoid(x)`, through `tanh`, which XLA computes faster on a CPU than the sigmoid."""
    half = 0.5 * x
    return half + half * tf.tanh(half)


def fused_swish(x: tf.Tensor) -> tf.Tensor:
    """`swish` to float32's precision, in fewer instructions than XLA's `tanh` takes.

    It is for plans alone: it is slow outside XLA, and its gradient is NaN for huge values.
    """
    half = 0.5 * x
    square = half * half
    ratio = square * tf.math.polyval(list(_ABOVE), square) / tf.math.polyval(list(_BELOW), square)
    return half + tf.where(square < _FLAT**2, ratio, tf.abs(half))


def get(activation: str | Activation) -> Activation:
    """A Keras activation's name, or a function of tensors."""
    if activation in ("swish", "silu"):
        return swish
    try:
        return keras.activations.get(activation)
    except (ValueError, TypeError):
        raise InputError(
            f"unknown activation {activation!r}: give a Keras name, such as 'swish', 'relu' or "
            "'tanh', or a function"
        ) from None
