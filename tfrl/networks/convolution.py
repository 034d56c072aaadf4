"""Convolutions with 4 x 4 kernels and stride 2, in the forms that XLA computes fastest.

They equal Keras's `Conv2D` and `Conv2DTranspose` with "same" padding, on pictures of even size.
On a CPU, XLA is slow at a strided transposed convolution, which is also the gradient of a strided
one. Here it becomes a plain 2 x 2 convolution whose channels are the four pixels of a block.
"""

from typing import Any

import tensorflow as tf


def halve(x: tf.Tensor, kernel: Any) -> tf.Tensor:
    """`[B, 2H, 2W, C]` to `[B, H, W, F]`, by a kernel `[4, 4, C, F]`."""

    @tf.custom_gradient
    def run(x: tf.Tensor, kernel: tf.Tensor) -> Any:
        return _down(x, kernel), lambda grad: (_up(grad, kernel), _kernel_gradient(x, grad))

    return run(x, tf.convert_to_tensor(kernel))


def double(y: tf.Tensor, kernel: Any) -> tf.Tensor:
    """`[B, H, W, F]` to `[B, 2H, 2W, C]`, by a kernel `[4, 4, C, F]`: the transpose of `halve`."""

    @tf.custom_gradient
    def run(y: tf.Tensor, kernel: tf.Tensor) -> Any:
        return _up(y, kernel), lambda grad: (_down(grad, kernel), _kernel_gradient(grad, y))

    return run(y, tf.convert_to_tensor(kernel))


def _down(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d(x, kernel, 2, "SAME")


def _up(y: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    channels, filters = kernel.shape[2:]
    # Each axis of the kernel splits into the block that it reaches and the pixel within that.
    taps = tf.reshape(kernel, [2, 2, 2, 2, channels, filters])[::-1, :, ::-1]
    taps = tf.reshape(tf.transpose(taps, [0, 2, 5, 1, 3, 4]), [2, 2, filters, 4 * channels])
    blocks = tf.nn.conv2d(y, taps, 1, [[0, 0], [1, 1], [1, 1], [0, 0]])
    return tf.nn.depth_to_space(blocks, 2)[:, 1:-1, 1:-1]


def _kernel_gradient(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Conv2DBackpropFilter(
        input=x,
        filter_sizes=[4, 4, x.shape[-1], y.shape[-1]],
        out_backprop=y,
        strides=[1, 2, 2, 1],
        padding="SAME",
    )
