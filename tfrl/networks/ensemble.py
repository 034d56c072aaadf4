"""Ensembles whose members all run in one batched matrix product."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.networks.activations import Activation, fused_swish, swish
from tfrl.networks.thin import THIN, summed_product


def variable(layer: keras.Layer, name: str, value: Any, trainable: bool = True) -> keras.Variable:
    """Add a float32 weight with the given value to `layer`.

    Layers and optimisers need fixed names: TensorFlow keeps 36 kB for good for each new name of a
    variable, and a run copies its policy at every save.
    """
    value = np.asarray(value, np.float32)
    weight = layer.add_weight(
        name=name, shape=value.shape, initializer="zeros", dtype="float32", trainable=trainable
    )
    weight.assign(value)
    return weight


class EnsembleMLP(keras.Model):
    """Maps `[E, B, sizes[0]]` to `[E, B, sizes[-1]]`. Every weight's first axis is the member."""

    def __init__(
        self, members: int, sizes: Sequence[int], activation: Activation, rng: np.random.Generator
    ) -> None:
        super().__init__(name="ensemble", dtype="float32")
        self.activation, self.width = activation, max(sizes)
        self.kernels, self.biases = [], []
        for index, (fan_in, fan_out) in enumerate(itertools.pairwise(sizes)):
            kernel = rng.uniform(-1, 1, (members, fan_in, fan_out)) / np.sqrt(fan_in)
            self.kernels.append(variable(self, f"kernel_{index}", kernel))
            self.biases.append(variable(self, f"bias_{index}", np.zeros((members, 1, fan_out))))
        self.built = True

    def call(self, x: tf.Tensor, precision: str | None = None) -> tf.Tensor:
        """Plans give a `precision`, and get the forms that are quickest within an XLA program.

        In `bfloat16`, the factors of each product are rounded. Sums stay float32.
        """
        product = _rounded_product if precision == "bfloat16" else tf.matmul
        activation = fused_swish if precision and self.activation is swish else self.activation
        first = summed_product if precision == "float32" and x.shape[-1] <= THIN else product
        x = first(x, self.kernels[0]) + self.biases[0]
        for kernel, bias in zip(self.kernels[1:], self.biases[1:], strict=True):
            x = product(activation(x), kernel) + bias
        return x


def _rounded_product(x: tf.Tensor, kernel: Any) -> tf.Tensor:
    x, kernel = tf.cast(x, tf.bfloat16), tf.cast(kernel, tf.bfloat16)
    return tf.raw_ops.BatchMatMulV3(x=x, y=kernel, Tout=tf.float32)


class BoundedVariance(keras.Layer):
    """Turns a raw log-variance `[..., D]` into a variance between two learned bounds."""

    def __init__(self, size: int) -> None:
        super().__init__(name="variance", dtype="float32")
        self.high = variable(self, "max_log_variance", np.full(size, 0.5))
        self.low = variable(self, "min_log_variance", np.full(size, -10.0))
        self.built = True

    def call(self, raw: tf.Tensor) -> tf.Tensor:
        # PETS's two softplus bounds, exponentiated. The floor keeps exp and its gradient finite.
        return tf.exp(self.low) + 1.0 / (tf.exp(-self.high) + tf.exp(-tf.maximum(raw, -40.0)))

    def width(self) -> tf.Tensor:
        """The summed distance between the bounds, which training keeps small."""
        return tf.reduce_sum(self.high - self.low)
