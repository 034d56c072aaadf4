"""Functions whose gradients are written out."""

import weakref
from collections.abc import Callable, Sequence

import tensorflow as tf


def with_gradients(
    forward: Callable[..., tf.Tensor], backward: Callable[..., Sequence[tf.Tensor]]
) -> Callable[..., tf.Tensor]:
    """`forward(*inputs)`, whose gradients are `backward(*inputs, above)`. Inputs are tensors."""

    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Sequence[tf.Tensor]]]:
        if tf.executing_eagerly():
            return forward(*inputs), lambda above: backward(*inputs, above)
        # TensorFlow keeps a traced gradient function for good, so it must not hold on to its graph.
        references = [weakref.ref(each) for each in inputs]
        return forward(*inputs), lambda above: backward(*(each() for each in references), above)

    return run
