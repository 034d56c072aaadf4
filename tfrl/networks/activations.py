"""Activation functions by name."""

from collections.abc import Callable

import keras
import tensorflow as tf

from tfrl.errors import InputError

Activation = Callable[[tf.Tensor], tf.Tensor]


def swish(x: tf.Tensor) -> tf.Tensor:
    """`x * sigmoid(x)`, through `tanh`, which XLA computes faster on a CPU than the sigmoid."""
    half = 0.5 * x
    return half + half * tf.tanh(half)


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
