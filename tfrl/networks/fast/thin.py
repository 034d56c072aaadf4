"""Quicker forms of dense layers that are wide on one side and have a few numbers on the other.

On a CPU, XLA's matrix routines are slow at such shapes, and nothing fuses with them. A short sum of
outer products joins the loop of the activation instead. The gradients are written out, because
those of the sum would cost more than it saves.

This takes up to a tenth off SAC's update. The rest is mostly products of wide matrices, which
batching the twin critics, splitting the batch and XLA's other kernels do not make faster.
"""

from collections.abc import Callable, Iterable

import keras
import tensorflow as tf

from tfrl.networks.fast.gradients import with_gradients

THIN = 8
_WIDE = 256  # An update gains about a twentieth at half this width, and nothing at a quarter.


def quickened(model: keras.Model, dense: Iterable[keras.layers.Dense]) -> keras.Model:
    """A model that computes what `model` does, from the same variables.

    `model` keeps its stock layers, so that an export of it needs nothing but Keras.

    Args:
        dense: the layers of `model` that may be replaced. They are float32, and have a bias.
    """
    forms = {id(x): _Thin(x, product) for x in dense if (product := _product_for(x))}

    def call(layer: keras.Layer, *inputs: keras.KerasTensor, **options: object) -> object:
        if id(layer) in forms and len(inputs[0].shape) == 2:
            return forms[id(layer)](inputs[0])
        return layer(*inputs, **options)

    if not forms:
        return model
    return keras.models.clone_model(model, clone_function=lambda same: same, call_function=call)


def _product_for(layer: keras.layers.Dense) -> Callable[..., tf.Tensor] | None:
    inputs, outputs = layer.kernel.shape
    if inputs <= THIN and outputs >= _WIDE:
        return with_gradients(summed_product, _widened_gradients)
    if outputs <= THIN and inputs >= _WIDE:
        return with_gradients(tf.matmul, _narrowed_gradients)
    return None


class _Thin(keras.Layer):
    def __init__(self, layer: keras.layers.Dense, product: Callable[..., tf.Tensor]) -> None:
        super().__init__(name=f"thin_{layer.name}", dtype="float32")
        self._layer, self._product = layer, product
        self.built = True

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return self._layer.compute_output_spec(x)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        layer = self._layer
        return layer.activation(self._product(x, layer.kernel.value) + layer.bias.value)


def _widened_gradients(
    x: tf.Tensor, kernel: tf.Tensor, above: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.matmul(above, kernel, transpose_b=True), _turned(x) @ above


def _narrowed_gradients(
    x: tf.Tensor, kernel: tf.Tensor, above: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    return summed_product(above, _turned(kernel)), tf.transpose(_turned(above) @ x)


def summed_product(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`x @ kernel`, as a sum that XLA fuses with what follows. It pays up to `THIN` terms."""
    columns, rows = tf.split(x, x.shape[-1], axis=-1), tf.split(kernel, x.shape[-1], axis=-2)
    return tf.add_n([column * row for column, row in zip(columns, rows, strict=True)])


def _turned(x: tf.Tensor) -> tf.Tensor:
    """The transpose, in a form that XLA does not fold into a product, which would slow that."""
    return tf.stack(tf.unstack(x, axis=1))
