"""Ensembles whose members all run in one batched matrix product."""

import functools
import itertools
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.networks.activations import Activation, fused_swish, swish
from tfrl.networks.fast.thin import THIN, summed_product

_LOG_VARIANCE_LIMIT = 20.0  # Of standardised targets. Float32's exp overflows at 88.


def variable(
    layer: keras.Layer,
    name: str,
    value: np.ndarray,
    trainable: bool = True,
    dtype: str = "float32",
    constraint: Callable[[tf.Tensor], tf.Tensor] | None = None,
) -> keras.Variable:
    """Add a weight with the given value to `layer`.

    Layers and optimisers need fixed names: TensorFlow keeps 36 kB for good for each new name of a
    variable, and a run copies its policy at every save.
    """
    value = np.asarray(value, dtype)
    weight = layer.add_weight(
        name=name,
        shape=value.shape,
        initializer="zeros",
        dtype=dtype,
        trainable=trainable,
        constraint=constraint,
    )
    weight.assign(value)
    return weight


class EnsembleMLP:
    """Maps `[E, B, sizes[0]]` to `[E, B, sizes[-1]]`. Every weight's first axis is the member.

    Stock Keras layers own the weights. A call computes their function with the members first.
    """

    def __init__(
        self, members: int, sizes: Sequence[int], activation: Activation, rng: np.random.Generator
    ) -> None:
        self.activation, self.width = activation, max(sizes)
        self._layers: list[keras.layers.EinsumDense] = []
        self.weights: dict[str, keras.Variable] = {}
        for index, (fan_in, fan_out) in enumerate(itertools.pairwise(sizes)):
            is_hidden = index < len(sizes) - 2
            layer = keras.layers.EinsumDense(
                "beni,eio->beno",
                (members, 1, fan_out),
                ("swish" if activation is swish else activation) if is_hidden else None,
                bias_axes="eo",
                kernel_initializer="zeros",
                name=f"dense_{index}",
                dtype="float32",
            )
            layer.build((None, members, 1, fan_in))
            layer.kernel.assign(rng.uniform(-1, 1, (members, fan_in, fan_out)) / np.sqrt(fan_in))
            self._layers.append(layer)
            self.weights |= {f"kernel_{index}": layer.kernel, f"bias_{index}": layer.bias}

    @functools.cached_property
    def model(self) -> keras.Model:
        """`[B, sizes[0]]` to `[B, E, sizes[-1]]`."""
        return self.as_model(self._layers[-1].kernel.shape[::2])

    def as_model(self, output_shape: Sequence[int]) -> keras.Model:
        """A Keras model on these weights, with rows of that shape as its output."""
        members, inputs, _ = self._layers[0].kernel.shape
        layers = [
            keras.Input((inputs,), name="inputs", dtype="float32"),
            keras.layers.RepeatVector(members, name="for_each_member", dtype="float32"),
            keras.layers.Reshape((members, 1, inputs), name="rows", dtype="float32"),
            *self._layers,
            keras.layers.Reshape(tuple(output_shape), name="outputs", dtype="float32"),
        ]
        return keras.Sequential(layers, name="ensemble")

    def __call__(self, x: tf.Tensor, precision: str | None = None) -> tf.Tensor:
        """Plans give a `precision`, and get the forms that are quickest within an XLA program.

        In `bfloat16`, the factors of each product are rounded. Sums stay float32.
        """
        product = _rounded_product if precision == "bfloat16" else tf.matmul
        activation = fused_swish if precision and self.activation is swish else self.activation
        first = summed_product if precision == "float32" and x.shape[-1] <= THIN else product
        x = first(x, self._layers[0].kernel) + self._layers[0].bias
        for layer in self._layers[1:]:
            x = product(activation(x), layer.kernel) + layer.bias
        return x


def _rounded_product(x: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
    x, kernel = tf.cast(x, tf.bfloat16), tf.cast(kernel, tf.bfloat16)
    return tf.raw_ops.BatchMatMulV3(x=x, y=kernel, Tout=tf.float32)


class BoundedVariance(keras.Layer):
    """Turns a raw log-variance `[..., D]` into a variance between two learned bounds."""

    def __init__(self, size: int) -> None:
        super().__init__(name="variance", dtype="float32")
        self.high = variable(self, "max_log_variance", np.full(size, 0.5), constraint=_limited)
        self.low = variable(self, "min_log_variance", np.full(size, -10.0), constraint=_limited)
        self.built = True

    def call(self, raw: tf.Tensor) -> tf.Tensor:
        # PETS's two softplus bounds, exponentiated. The floors keep exp and its gradient finite.
        high, raw = tf.maximum(self.high, -40.0), tf.maximum(raw, -40.0)
        return tf.exp(self.low) + 1.0 / (tf.exp(-high) + tf.exp(-raw))

    def width(self) -> tf.Tensor:
        """The summed distance between the bounds, which training keeps small.

        Bounds that have crossed count as 0. Nothing else would hold the upper one, which then has
        no effect, and Adam would lower it at the full rate for ever.
        """
        return tf.reduce_sum(tf.nn.relu(self.high - self.low))


def _limited(bound: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(bound, -_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)
